#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ggpcm::io {

/// How to read a date whose year comes last, as in 01/02/2024.
enum class DateOrder { iso_only, day_first, month_first };

/// Seconds since 1970-01-01T00:00:00Z, from a date with an optional time and zone. No zone means UTC.
[[nodiscard]] std::optional<double> parse_date(std::string_view text, DateOrder order = DateOrder::iso_only);

/// ISO 8601 in UTC, to the microsecond, with as many decimals as the value needs.
[[nodiscard]] std::string format_date(double seconds);

/// A CF time coordinate's meaning: seconds since 1970 = origin + value * unit.
struct TimeEncoding {
  double unit = 1;
  double origin = 0;

  [[nodiscard]] double decode(double value) const;
};

/// From units such as "hours since 1900-01-01". Gives nothing for other units, for months and years, which have no
/// fixed length, and for model calendars such as "360_day".
[[nodiscard]] std::optional<TimeEncoding> parse_time_units(std::string_view units, std::string_view calendar);

}  // namespace ggpcm::io
