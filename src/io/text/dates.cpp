#include "io/text/dates.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <map>

#include "io/text/cells.hpp"

namespace ggpcm::io {
namespace {

namespace chrono = std::chrono;

constexpr double kDay = 86400;

/// Consumes a text from its front.
struct Cursor {
  std::string_view rest;

  bool skip(std::string_view word) {
    const bool found = rest.starts_with(word);
    if (found) rest.remove_prefix(word.size());
    return found;
  }
  [[nodiscard]] std::size_t digits() const { return std::min(rest.find_first_not_of("0123456789"), rest.size()); }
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

struct Day {
  int year = 0, month = 1, day = 1;
};

bool read_year_first(Cursor& text, Day& day, std::size_t year_digits) {
  if (text.digits() == 8 && text.rest.substr(8).starts_with('T')) {
    return text.integer(day.year, 4, 4) && text.integer(day.month, 2, 2) && text.integer(day.day, 2, 2);
  }
  if (!text.integer(day.year, year_digits, 4)) return false;
  const std::string_view mark = text.rest.substr(0, 1);
  if (!(text.skip("-") || text.skip("/") || text.skip(".")) || !text.month(day.month)) return false;
  return text.rest.empty() ? mark == "-" : text.skip(mark) && text.integer(day.day, 1, 2);
}

bool read_year_last(Cursor& text, Day& day, DateOrder order) {
  if (text.digits() == 0) {  // March 5, 2024
    return text.month(day.month) && text.skip(" ") && text.integer(day.day, 1, 2) &&
           (text.skip(", ") || text.skip(" ")) && text.integer(day.year, 4, 4);
  }
  if (!text.integer(day.day, 1, 2)) return false;
  const std::string_view mark = text.rest.substr(0, 1);
  if (!(text.skip("/") || text.skip(".") || text.skip("-") || text.skip(" "))) return false;
  const bool either_order = text.digits() > 0 && mark != ".";
  if (either_order && mark == " ") return false;
  if (!text.month(day.month) || !text.skip(mark) || !text.integer(day.year, 4, 4)) return false;
  if (either_order && order == DateOrder::month_first) std::swap(day.day, day.month);
  return true;
}

/// The seconds from midnight UTC of the time and zone that fill the rest of the text.
std::optional<double> read_time(Cursor text) {
  int hour = 0, minute = 0, second = 0;
  double fraction = 0;
  const bool marked = text.skip("T") || text.skip("t");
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

std::optional<double> seconds_of(const Day& day, const Cursor& rest) {
  const chrono::year_month_day date{chrono::year(day.year), chrono::month(day.month), chrono::day(day.day)};
  const std::optional<double> time = read_time(rest);
  if (!date.ok() || !time) return std::nullopt;
  return kDay * static_cast<double>(chrono::sys_days(date).time_since_epoch().count()) + *time;
}

}  // namespace

std::optional<double> parse_date(std::string_view text, DateOrder order) {
  Cursor cursor{text};
  Day day;
  const bool found = cursor.digits() >= 4 ? read_year_first(cursor, day, 4)
                                          : order != DateOrder::iso_only && read_year_last(cursor, day, order);
  return found ? seconds_of(day, cursor) : std::nullopt;
}

std::string format_date(double seconds) {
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

double TimeEncoding::decode(double value) const {
  // Dividing by 1e9 rounds once; multiplying by 1e-9 would round twice.
  return origin + (unit < 1 ? value / std::round(1 / unit) : value * unit);
}

std::optional<TimeEncoding> parse_time_units(std::string_view units, std::string_view calendar) {
  static const std::map<std::string, double> kUnits{{"nanosecond", 1e-9},
                                                    {"microsecond", 1e-6},
                                                    {"millisecond", 1e-3},
                                                    {"msec", 1e-3},
                                                    {"ms", 1e-3},
                                                    {"second", 1},
                                                    {"sec", 1},
                                                    {"s", 1},
                                                    {"minute", 60},
                                                    {"min", 60},
                                                    {"hour", 3600},
                                                    {"hr", 3600},
                                                    {"h", 3600},
                                                    {"day", kDay},
                                                    {"d", kDay},
                                                    {"week", 7 * kDay}};
  const std::string system = lower_case(calendar), lower = lower_case(units);
  const bool julian_before_1582 = system.empty() || system == "standard" || system == "gregorian";
  const std::size_t since = lower.find(" since ");
  if (since == lower.npos || (!julian_before_1582 && system != "proleptic_gregorian")) return std::nullopt;
  const std::string word(trimmed(std::string_view(lower).substr(0, since)));
  auto unit = kUnits.find(word);
  if (unit == kUnits.end() && word.ends_with('s')) unit = kUnits.find(word.substr(0, word.size() - 1));
  std::string_view reference = trimmed(units.substr(since + 7));
  if (reference.ends_with(" 0:00") && std::ranges::count(reference, ' ') == 2) reference.remove_suffix(5);  // a zone
  Cursor cursor{reference};
  Day day;
  if (unit == kUnits.end() || !read_year_first(cursor, day, 1)) return std::nullopt;
  std::optional<double> origin = seconds_of(day, cursor);
  if (!origin) return std::nullopt;
  if (julian_before_1582 && std::tuple(day.year, day.month, day.day) < std::tuple(1582, 10, 15)) {
    const int century = (day.year - (day.month <= 2 ? 1 : 0)) / 100;
    const int days_behind = century - century / 4 - 2;  // the leap days that only the Julian calendar has
    *origin += kDay * days_behind;
  }
  return TimeEncoding{unit->second, *origin};
}

}  // namespace ggpcm::io
