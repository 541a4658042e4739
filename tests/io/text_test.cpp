#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <ctime>
#include <random>

#include "io/files/lzf.hpp"
#include "io/text/cells.hpp"
#include "io/text/dates.hpp"
#include "io/text/pickle.hpp"

namespace ggpcm::io {
namespace {

TEST(SerialText, EveryFiniteNumberReadsBackExactly) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 5000; ++trial) {
    const auto value = std::bit_cast<double>(random());
    if (std::isnan(value)) continue;
    ASSERT_EQ(parse_number(format_number(value)), value);
  }
}

TEST(SerialText, ThousandsMustComeInThrees) {
  EXPECT_EQ(parse_number("-1,234,567.5"), -1234567.5);
  EXPECT_EQ(parse_number("1.234,5", ','), 1234.5);
  EXPECT_EQ(parse_number("1.5D+02"), 150);
  for (const char* text : {"1,23", "0,123", "1234,567", "1.2.3", "--1", "+-1", "0x10", "1e", "12%", "", "nan"}) {
    EXPECT_EQ(parse_number(text), std::nullopt) << text;
  }
}

TEST(SerialText, DatesAgreeWithTheCLibrary) {
  std::mt19937_64 random(2);
  for (int trial = 0; trial < 2000; ++trial) {
    const std::time_t moment = static_cast<std::time_t>(random() % 20'000'000'000) - 10'000'000'000;
    char text[32];
    std::strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", std::gmtime(&moment));
    ASSERT_EQ(format_date(static_cast<double>(moment)), text);
    ASSERT_EQ(parse_date(text), moment);
    std::strftime(text, sizeof text, "%d %b %Y %I:%M:%S %p", std::gmtime(&moment));
    ASSERT_EQ(parse_date(text, DateOrder::day_first), moment) << text;
  }
  EXPECT_EQ(format_date(-0.25), "1969-12-31T23:59:59.750Z");
  for (const char* text : {"2023-02-29", "2024-13-01", "2024-01-01T25:00", "2024-01-01x", "2024", "2024.5"}) {
    EXPECT_EQ(parse_date(text), std::nullopt) << text;
  }
}

TEST(SerialText, TimeUnitsFollowTheirCalendar) {
  EXPECT_EQ(parse_time_units("hours since 1900-01-01 00:00:00.0", "gregorian")->decode(613608), 0);
  EXPECT_EQ(parse_time_units("hours since 1-1-1 00:00:0.0", "")->decode(17259936), 0);  // from a Julian date
  EXPECT_EQ(parse_time_units("days since 0001-01-01", "proleptic_gregorian")->decode(719162), 0);
  EXPECT_EQ(parse_time_units("seconds since 1970-1-1 0:0:0 -6:00", "")->decode(0), 6 * 3600);
  EXPECT_FALSE(parse_time_units("days since 2000-01-01", "360_day"));
  EXPECT_FALSE(parse_time_units("months since 2000-01-01", ""));
}

TEST(SerialText, PicklesGiveTheirWords) {
  EXPECT_EQ(pickled_words("(lp0\nV\xb0\\u03b1\np1\naI7\nag1\na."), (std::vector<std::string>{"°α", "7", "°α"}));
}

TEST(SerialText, LzfCopiesMayOverlapButNotReachBeforeTheStart) {
  using namespace std::string_view_literals;
  EXPECT_EQ(expand_lzf("\x01xy\x60\x01"sv, 100), "xyxyxyx");
  EXPECT_EQ(expand_lzf("\x01xy\x60\x02"sv, 100), std::nullopt);
  EXPECT_EQ(expand_lzf("\x01xy\x60\x01"sv, 6), std::nullopt);
  EXPECT_EQ(expand_lzf("\x05xy"sv, 100), std::nullopt);
}

}  // namespace
}  // namespace ggpcm::io
