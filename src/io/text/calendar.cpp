#include "io/text/calendar.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <tuple>

namespace ggpcm::io {
namespace {

namespace chrono = std::chrono;

constexpr int kLastYear = 32767;        // of std::chrono
constexpr double kReformDay = -141427;  // 15 October 1582

/// The day on which a year begins, on a calendar that std::chrono lacks.
double first_day_of(int year, Calendar calendar) {
  const double years = year - 1970;
  if (calendar == Calendar::julian) return 365 * years + std::floor((years + 1) / 4) + 13;
  return years * (calendar == Calendar::noleap ? 365 : calendar == Calendar::all_leap ? 366 : 360);
}

Calendar in_force(Calendar calendar, bool before_reform) {
  return calendar != Calendar::mixed ? calendar : before_reform ? Calendar::julian : Calendar::gregorian;
}

}  // namespace

int days_in_month(int year, int month, Calendar calendar) {
  calendar = in_force(calendar, year < 1583);
  if (calendar == Calendar::day360) return 30;
  const bool leap = calendar == Calendar::gregorian ? chrono::year(year).is_leap()
                    : calendar == Calendar::julian  ? year % 4 == 0
                                                    : calendar == Calendar::all_leap;
  return static_cast<int>(static_cast<unsigned>((chrono::year(leap ? 2000 : 2001) / month / chrono::last).day()));
}

std::optional<double> seconds_of(const CivilTime& time, Calendar calendar) {
  if (time.month < 1 || time.month > 12 || time.day < 1 || time.day > days_in_month(time.year, time.month, calendar)) {
    return std::nullopt;
  }
  return nearest_seconds_of(time, calendar);
}

double nearest_seconds_of(CivilTime time, Calendar calendar) {
  calendar = in_force(calendar, std::tuple(time.year, time.month, time.day) < std::tuple(1582, 10, 15));
  time.day = std::min(time.day, days_in_month(time.year, time.month, calendar));
  if (calendar == Calendar::gregorian) {
    const chrono::sys_days day = chrono::year(std::clamp(time.year, -kLastYear, kLastYear)) / time.month / time.day;
    return kDay * static_cast<double>(day.time_since_epoch().count()) + time.seconds;
  }
  double days = first_day_of(time.year, calendar) + time.day - 1;
  for (int month = 1; month < time.month; ++month) days += days_in_month(time.year, month, calendar);
  return kDay * days + time.seconds;
}

CivilTime civil_time(double seconds, Calendar calendar) {
  calendar = in_force(calendar, seconds < kDay * kReformDay);
  const double farthest = calendar == Calendar::gregorian ? 1e7 : 1e10;
  double days = std::isnan(seconds) ? 0 : std::clamp(std::floor(seconds / kDay), -farthest, farthest);
  CivilTime time{.seconds = seconds - kDay * days};
  if (calendar == Calendar::gregorian) {
    const chrono::year_month_day date{chrono::sys_days(chrono::days(static_cast<int>(days)))};
    return {static_cast<int>(date.year()), static_cast<int>(static_cast<unsigned>(date.month())),
            static_cast<int>(static_cast<unsigned>(date.day())), time.seconds};
  }
  const double year_length = (first_day_of(1974, calendar) - first_day_of(1970, calendar)) / 4;
  time.year = 1971 + static_cast<int>(std::floor(days / year_length));
  while (first_day_of(time.year, calendar) > days) --time.year;
  days -= first_day_of(time.year, calendar);
  for (; days >= days_in_month(time.year, time.month, calendar); ++time.month) {
    days -= days_in_month(time.year, time.month, calendar);
  }
  time.day += static_cast<int>(days);
  return time;
}

CivilTime months_later(CivilTime time, int months) {
  const int number = month_number(time) + months;
  time.month = (number % 12 + 12) % 12 + 1;
  time.year = (number - time.month + 1) / 12;
  return time;
}

}  // namespace ggpcm::io
