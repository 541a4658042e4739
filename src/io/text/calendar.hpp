#pragma once

#include <optional>

namespace ggpcm::io {

inline constexpr double kDay = 86400;

/// CF's calendars. `mixed`, its default, is Julian before 15 October 1582; the last three are climate models'.
enum class Calendar { gregorian, mixed, julian, noleap, all_leap, day360 };

struct CivilTime {
  int year = 1970, month = 1, day = 1;
  double seconds = 0;  ///< from that day's midnight UTC, which a zone may take outside the day
};

[[nodiscard]] int days_in_month(int year, int month, Calendar calendar);

/// Seconds since 1970 began: in UTC for the real calendars, and by its own days for a model's. Nothing if the calendar
/// has no such day.
[[nodiscard]] std::optional<double> seconds_of(const CivilTime& time, Calendar calendar = Calendar::gregorian);
/// The same, with the last day of the month for a day beyond it.
[[nodiscard]] double nearest_seconds_of(CivilTime time, Calendar calendar);
[[nodiscard]] CivilTime civil_time(double seconds, Calendar calendar = Calendar::gregorian);

/// The same day and time of another month.
[[nodiscard]] CivilTime months_later(CivilTime time, int months);
/// Months since the year 0 began.
[[nodiscard]] inline int month_number(const CivilTime& time) { return 12 * time.year + time.month - 1; }

}  // namespace ggpcm::io
