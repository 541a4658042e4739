#include "io/text/dates.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>

#include "io/text/cells.hpp"

namespace ggpcm::io {
namespace {

/// Consumes a text from its front.
struct Cursor {
  std::string_view rest;

  bool skip(std::string_view word) {
    const bool found = rest.starts_with(word);
    if (found) rest.remove_prefix(word.size());
    return found;
  }
  [[nodiscard]] std::size_t digits() const {
    std::size_t count = 0;
    while (count < rest.size() && rest[count] >= '0' && rest[count] <= '9') ++count;
    return count;
  }
  /// Reads from `fewest` to `most` digits.
  bool integer(int& value, std::size_t fewest, std::size_t most) {
    const std::size_t count = std::min(digits(), most);
    value = 0;
    for (const char c : rest.substr(0, count)) value = 10 * value + (c - '0');
    rest.remove_prefix(count);
    return count >= fewest;
  }
  /// A month's number or its English name, in full or in three letters.
  bool month(int& value) {
    constexpr std::array<std::string_view, 12> kNames{"january",   "february", "march",    "april",
                                                      "may",       "june",     "july",     "august",
                                                      "september", "october",  "november", "december"};
    if (digits() > 0) return integer(value, 1, 2);
    const std::string word = lower_case(rest.substr(0, rest.find_first_of(" -/.,")));
    for (value = 1; value <= 12; ++value) {
      if (word != kNames[value - 1] && word != kNames[value - 1].substr(0, 3)) continue;
      rest.remove_prefix(word.size());
      return true;
    }
    return false;
  }
};

bool read_year_first(Cursor& text, CivilTime& day, std::size_t year_digits) {
  if (text.digits() == 8 && text.rest.find_first_of("T _:") == 8) {
    return text.integer(day.year, 4, 4) && text.integer(day.month, 2, 2) && text.integer(day.day, 2, 2);
  }
  if (!text.integer(day.year, year_digits, 4)) return false;
  const std::string_view mark = text.rest.substr(0, 1);
  if (!(text.skip("-") || text.skip("/") || text.skip(".")) || !text.month(day.month)) return false;
  return text.rest.empty() ? mark == "-" : text.skip(mark) && text.integer(day.day, 1, 2);
}

bool read_year_last(Cursor& text, CivilTime& day, DateOrder order, bool short_years) {
  if (text.digits() == 0) {  // March 5, 2024
    return text.month(day.month) && text.skip(" ") && text.integer(day.day, 1, 2) &&
           (text.skip(", ") || text.skip(" ")) && text.integer(day.year, 4, 4);
  }
  if (!text.integer(day.day, 1, 2)) return false;
  const std::string_view mark = text.rest.substr(0, 1);
  if (!(text.skip("/") || text.skip(".") || text.skip("-") || text.skip(" "))) return false;
  const bool either_order = text.digits() > 0 && (mark != "." || short_years);
  if (either_order && mark == " ") return false;
  if (!text.month(day.month) || !text.skip(mark)) return false;
  const bool is_short = short_years && text.digits() == 2;
  if (!text.integer(day.year, is_short ? 2 : 4, 4)) return false;
  if (is_short) day.year = full_year(day.year);
  if (either_order && order == DateOrder::month_first) std::swap(day.day, day.month);
  return true;
}

/// The seconds from midnight UTC of the time and zone that fill the rest of the text.
std::optional<double> read_time(Cursor text) {
  int hour = 0, minute = 0, second = 0;
  double fraction = 0;
  const bool marked = text.skip("T") || text.skip("t") || text.skip("_") || text.skip(":");
  if (marked || (text.skip(", ") || text.skip(" "), text.digits() > 0)) {
    if (!text.integer(hour, 1, 2)) return std::nullopt;
    if ((text.skip(":") || text.digits() > 0) && !text.integer(minute, 1, 2)) return std::nullopt;
    if ((text.skip(":") || text.digits() > 0)) {
      if (!text.integer(second, 1, 2)) return std::nullopt;
      if (text.skip(".") || text.skip(",")) {
        const std::string_view decimals = text.rest.substr(0, text.digits());
        fraction = parse_number("0." + std::string(decimals)).value_or(0);
        text.skip(decimals);
      }
    }
    text.skip(" ");
    const bool afternoon = text.skip("PM") || text.skip("pm");
    if (afternoon || text.skip("AM") || text.skip("am")) {
      if (hour < 1 || hour > 12) return std::nullopt;
      hour = hour % 12 + (afternoon ? 12 : 0);
    }
  }
  if (minute > 59 || second > 60 || 3600 * hour + 60 * minute + second > kDay) return std::nullopt;
  if (!text.skip("Z") && !text.skip("z") && !text.skip("UTC")) text.skip("GMT");
  int zone_hours = 0, zone_minutes = 0;
  const int sign = text.skip("-") ? -1 : text.skip("+") ? 1 : 0;
  if (sign != 0) {
    if (!text.integer(zone_hours, 1, 2)) return std::nullopt;
    if ((text.skip(":") || text.digits() > 0) && !text.integer(zone_minutes, 2, 2)) return std::nullopt;
  }
  if (!text.rest.empty() || zone_hours > 23 || zone_minutes > 59) return std::nullopt;
  return 3600 * (hour - sign * zone_hours) + 60 * (minute - sign * zone_minutes) + second + fraction;
}

std::optional<double> seconds_with_time(CivilTime day, const Cursor& rest, Calendar calendar) {
  const std::optional<double> time = read_time(rest);
  day.seconds = time.value_or(0);
  return time ? seconds_of(day, calendar) : std::nullopt;
}

/// Digits alone. pandas ends them in ".0" if their column has gaps.
std::optional<double> compact_seconds(std::string_view text, Calendar calendar) {
  if (text.ends_with(".0")) text.remove_suffix(2);
  Cursor cursor{text};
  CivilTime day;
  const std::size_t digits = text.size();
  if (digits < 6 || digits > 14 || (digits > 7 && digits % 2 == 1)) return std::nullopt;
  if (!cursor.integer(day.year, 4, 4) || day.year < 1700 || day.year > 2200) return std::nullopt;
  if (cursor.digits() != cursor.rest.size()) return std::nullopt;
  if (int number = 0; digits == 7 && cursor.integer(number, 3, 3)) {
    const double seconds = nearest_seconds_of(day, calendar) + kDay * (number - 1);
    return civil_time(seconds, calendar).year == day.year ? std::optional(seconds) : std::nullopt;
  }
  cursor.integer(day.month, 2, 2);
  if (digits > 6) cursor.integer(day.day, 2, 2);
  return seconds_with_time(day, cursor, calendar);
}

}  // namespace

std::optional<double> parse_date(std::string_view text, DateOrder order, bool short_years) {
  Cursor cursor{text};
  CivilTime day;
  const bool found = cursor.digits() >= 4
                         ? read_year_first(cursor, day, 4)
                         : order != DateOrder::iso_only && read_year_last(cursor, day, order, short_years);
  return found ? seconds_with_time(day, cursor, Calendar::gregorian) : std::nullopt;
}

std::optional<double> parse_compact_date(std::string_view text) { return compact_seconds(text, Calendar::gregorian); }

std::optional<double> parse_moment(std::string_view text, Calendar calendar) {
  Cursor cursor{text};
  if (text.size() >= 8 && cursor.digits() == text.size()) return compact_seconds(text, calendar);
  CivilTime day;
  return read_year_first(cursor, day, 4) ? seconds_with_time(day, cursor, calendar) : std::nullopt;
}

std::optional<CivilTime> parse_reference_time(std::string_view text) {
  Cursor cursor{text};
  CivilTime time;
  const bool negative = cursor.skip("-");
  const bool packed = cursor.digits() == 6 || cursor.digits() == 8;
  if (!cursor.integer(time.year, 1, packed ? 4 : 5)) return std::nullopt;
  if (negative) time.year = -time.year;
  for (int* field : {&time.month, &time.day}) {
    const bool present = packed ? cursor.digits() > 0 : cursor.skip("-") || cursor.skip("/") || cursor.skip(".");
    if (present && !(field == &time.month ? cursor.month(*field) : cursor.integer(*field, 1, 2))) return std::nullopt;
  }
  std::string clock;
  for (const char c : cursor.rest) {
    if (c != ' ' || !clock.ends_with(' ')) clock += c;
  }
  const std::size_t zone = clock.rfind(' ');  // after the time of day, a zone needs no sign
  if (zone != clock.npos && zone > 0 && Cursor{std::string_view(clock).substr(zone + 1)}.digits() > 0)
    clock[zone] = '+';
  const std::optional<double> seconds = read_time({clock});
  time.seconds = seconds.value_or(0);
  return seconds ? std::optional(time) : std::nullopt;
}

std::optional<double> parse_clock(std::string_view text) {
  const Cursor cursor{text};
  return cursor.digits() > 0 && text.find(':') <= 2 ? read_time(cursor) : std::nullopt;
}

std::optional<int> parse_month(std::string_view text) {
  Cursor cursor{text.ends_with(".0") ? text.substr(0, text.size() - 2) : text};
  int month = 0;
  return cursor.month(month) && cursor.rest.empty() ? std::optional(month) : std::nullopt;
}

std::string format_date(double seconds) {
  namespace chrono = std::chrono;
  if (!(seconds >= -62167219200.0 && seconds < 253402300800.0)) return format_number(seconds);  // years 0 to 9999
  const double whole = std::floor(seconds);
  const chrono::sys_time<chrono::microseconds> moment(chrono::seconds(static_cast<long long>(whole)) +
                                                      chrono::microseconds(std::llround(1e6 * (seconds - whole))));
  const chrono::sys_days midnight = chrono::floor<chrono::days>(moment);
  const chrono::year_month_day date(midnight);
  const chrono::hh_mm_ss time(moment - midnight);
  const auto micro = time.subseconds().count();
  const std::string decimals = micro == 0          ? ""
                               : micro % 1000 == 0 ? fmt::format(".{:03}", micro / 1000)
                                                   : fmt::format(".{:06}", micro);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}{}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), time.hours().count(),
                     time.minutes().count(), time.seconds().count(), decimals);
}

}  // namespace ggpcm::io
