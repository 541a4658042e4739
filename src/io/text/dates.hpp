#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/text/calendar.hpp"

namespace ggpcm::io {

/// How to read a date whose year comes last, as in 01/02/2024.
enum class DateOrder { iso_only, day_first, month_first };

/// Seconds since 1970-01-01T00:00:00Z, from a date with an optional time and zone. No zone means UTC. With
/// `short_years`, a last year may have two digits.
[[nodiscard]] std::optional<double> parse_date(std::string_view text, DateOrder order = DateOrder::iso_only,
                                               bool short_years = false);

/// The same, from digits alone: YYYYMMDD[hh[mm[ss]]], YYYYMM, or YYYYDDD with the day of the year. Years run from 1700
/// to 2200, so that few other numbers pass.
[[nodiscard]] std::optional<double> parse_compact_date(std::string_view text);

/// A date in a flag, on any calendar: year first, or at least eight digits alone.
[[nodiscard]] std::optional<double> parse_moment(std::string_view text, Calendar calendar);

/// The origin in CF's units of time, as UDUNITS lets it be written: from "1-1-1 0:0:0 -6:00" to a bare year.
[[nodiscard]] std::optional<CivilTime> parse_reference_time(std::string_view text);

/// Seconds from midnight UTC, from a time of day such as "22:30" or "10:30:05 PM".
[[nodiscard]] std::optional<double> parse_clock(std::string_view text);

/// From a month's number or English name.
[[nodiscard]] std::optional<int> parse_month(std::string_view text);

/// POSIX's reading of a year of two digits: from 1969 to 2068.
[[nodiscard]] inline int full_year(int year) { return year + (year < 69 ? 2000 : 1900); }

/// ISO 8601 in UTC, to the microsecond, with as many decimals as the value needs.
[[nodiscard]] std::string format_date(double seconds);

}  // namespace ggpcm::io
