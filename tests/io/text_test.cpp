#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <ctime>
#include <random>

#include "io/cf/time_units.hpp"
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
  EXPECT_EQ(parse_time_units("days since 1969-01-01", "360_day")->decode(360), 0);
  EXPECT_EQ(parse_time_units("months since 1969-11", "")->decode(3.5), 45 * kDay);
  for (const char* units :
       {"hr after 1969-12-31T22Z", "HOURS Since 19691231T2200", "60 min @ 1969-12-31  22:0:0.0 0:00",
        "hrs from 1970-1-1 3:30 +5:30", "h ref 1969-12-31 21:30 -0:30"}) {
    EXPECT_EQ(parse_time_units(units, "").value().decode(2), 0) << units;
  }
  for (const char* units :
       {"Hz since 2000-01-01", "m since 2000-01-01", "days since 2000-02-30", "days since", "days"}) {
    EXPECT_FALSE(parse_time_units(units, "")) << units;
  }
}

TEST(SerialText, EveryCalendarCountsItsDaysOneByOne) {
  using enum Calendar;
  for (const auto& [calendar, days_in_twelve_years] :
       {std::pair(gregorian, 4383), {mixed, 4373}, {julian, 4383}, {noleap, 4380}, {all_leap, 4392}, {day360, 4320}}) {
    const double start = seconds_of({1576, 1, 1}, calendar).value();
    EXPECT_EQ(seconds_of({1588, 1, 1}, calendar).value() - start, days_in_twelve_years * kDay);
    CivilTime expected{1576, 1, 1, 60};
    for (int day = 0; day < days_in_twelve_years; ++day) {
      const CivilTime found = civil_time(start + day * kDay + 60, calendar);
      ASSERT_EQ(std::tuple(found.year, found.month, found.day, found.seconds),
                std::tuple(expected.year, expected.month, expected.day, expected.seconds));
      const bool reform = calendar == mixed && found.year == 1582 && found.month == 10 && found.day == 4;
      expected.day += reform ? 11 : 1;
      if (!seconds_of(expected, calendar)) expected = months_later({expected.year, expected.month, 1, 60}, 1);
    }
  }
}

TEST(SerialText, AnyEncodingOfTimeIsUndoneByItsInverse) {
  std::mt19937_64 random(3);
  const auto any = [&](const std::vector<std::string>& words) { return words[random() % words.size()]; };
  for (int trial = 0; trial < 500; ++trial) {
    const std::string units = any({"s", "ms", "min", "6 hours", "days", "weeks", "months", "years"}) + " since " +
                              std::to_string(1 + random() % 2500) + any({"", "-2", "-12-30", "-01-28 06:30:15.5"});
    const TimeEncoding encoding = parse_time_units(units, any({"", "julian", "noleap", "366_day", "360_day"})).value();
    const double value = static_cast<double>(random() % 8000) / 4 - 1000;
    ASSERT_NEAR(encoding.encode(encoding.decode(value)), value, 0.02) << units;
    ASSERT_LT(encoding.decode(value), encoding.decode(value + 0.25)) << units;
  }
}

TEST(SerialText, PicklesGiveTheirWords) {
  EXPECT_EQ(pickled_words("(lp0\nV\xb0\\u03b1\np1\naI7\nag1\na."), (std::vector<std::string>{"°α", "7", "°α"}));
}

}  // namespace
}  // namespace ggpcm::io
