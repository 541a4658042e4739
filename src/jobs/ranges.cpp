#include <fmt/format.h>

#include <array>

#include "ggpcm/jobs/places.hpp"
#include "io/cf/time_units.hpp"
#include "io/text/dates.hpp"
#include "jobs/text.hpp"

namespace ggpcm {
namespace {

/// A step between times, if it has a unit.
struct TimeStep {
  double seconds = 0, months = 0;
};

std::optional<TimeStep> parse_time_step(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, TimeStep>, 6> kUnits = {
      {{"s", {1}}, {"min", {60}}, {"h", {3600}}, {"d", {io::kDay}}, {"mo", {0, 1}}, {"y", {0, 12}}}};
  for (const auto& [unit, each] : kUnits) {
    const auto count =
        text.ends_with(unit) ? parse_as<double>(text.substr(0, text.size() - unit.size())) : std::nullopt;
    if (count) return TimeStep{*count * each.seconds, *count * each.months};
  }
  return std::nullopt;
}

/// From the last day of a month, steps go to the last days of the others.
std::vector<double> spell_out_months(double start, double stop, double months, io::Calendar calendar,
                                     const std::string& context) {
  if (months != std::round(months) || std::abs(months) > 1e6)
    throw InputError(context + " needs a step of whole months");
  io::CivilTime first = io::civil_time(start, calendar);
  if (first.day == io::days_in_month(first.year, first.month, calendar)) first.day = 31;
  const int step = static_cast<int>(std::copysign(months, stop - start));
  const int count = (io::month_number(io::civil_time(stop, calendar)) - io::month_number(first)) / step;
  std::vector<double> values;
  for (int k = 0; k <= count; ++k) {
    const double value = io::nearest_seconds_of(io::months_later(first, k * step), calendar);
    if (k == 0 || (stop - value) * step >= 0) values.push_back(value);
  }
  return values;
}

std::vector<double> spell_out(double start, double stop, double step, const std::string& context) {
  if (step == 0) throw InputError(context + " has a step of 0");
  step = std::copysign(step, stop - start);
  // The slack admits a stop that rounding, here or in large coordinates, leaves just short of a whole step.
  const double slack = std::min(0.01, 1e-9 + 1e-15 * (std::abs(start) + std::abs(stop)) / std::abs(step));
  const double steps = std::floor((stop - start) / step + slack);
  if (!(steps < kMaxRangePoints)) {
    throw InputError(fmt::format("{} has {:.3g} points, and the limit is {:g}", context, steps + 1, kMaxRangePoints));
  }
  // Count in the step's last decimal place where that is exact, so that 3 steps of 0.1 give 0.3.
  double unit = 1;
  const auto whole = [&](double x) { return std::round(x * unit) / unit == x; };
  while (unit < 1e12 && !(whole(start) && whole(step))) unit *= 10;
  const bool decimal = unit < 1e12 && (std::abs(start) + std::abs(stop)) * unit < 1e15;
  std::vector<double> values(static_cast<std::size_t>(steps) + 1);
  for (std::size_t k = 0; k < values.size(); ++k) {
    const double value = start + static_cast<double>(k) * step;
    values[k] = decimal ? std::round(value * unit) / unit + 0.0 : value;
  }
  return values;
}

/// Of numbers or, if there is an encoding, of dates in it. Nothing if the text is no such range.
std::optional<std::vector<double>> read_range(std::string_view all, const std::optional<io::TimeEncoding>& time,
                                              const std::string& context) {
  const auto coordinate = [&](std::string_view part) {
    return time ? io::parse_moment(part, time->calendar) : parse_as<double>(part);
  };
  const auto encoded = [&](std::vector<double> values) {
    for (double& value : values) value = time ? time->encode(value) : value;
    return values;
  };
  if (const std::optional<double> single = coordinate(all)) return encoded({*single});
  const std::size_t last = all.rfind(':');
  const std::optional<double> bare = parse_as<double>(all.substr(last + 1));
  const std::optional<TimeStep> step = time ? parse_time_step(all.substr(last + 1)) : std::nullopt;
  // A time of day has colons of its own, so try each colon as the one between start and stop.
  for (std::size_t colon = all.find(':'); (bare || step) && colon < last; colon = all.find(':', colon + 1)) {
    const auto start = coordinate(all.substr(0, colon)), stop = coordinate(all.substr(colon + 1, last - colon - 1));
    if (!start || !stop) continue;
    if (step && step->months != 0)
      return encoded(spell_out_months(*start, *stop, step->months, time->calendar, context));
    if (step) return encoded(spell_out(*start, *stop, step->seconds, context));
    if (time && parse_as<double>(all.substr(0, colon)))
      throw InputError(context + " is one of dates, so its step needs a unit, as in 1d");
    const std::vector<double> ends = encoded({*start, *stop});
    return spell_out(ends[0], ends[1], *bare, context);
  }
  return std::nullopt;
}

}  // namespace

std::vector<double> parse_range(const std::string& text, const Column& column, const std::string& option) {
  const std::string context = fmt::format("{}: the range '{}'", option, text);
  const std::optional<io::TimeEncoding> time = io::encoding_of(column);
  std::optional<std::vector<double>> values = column.is_date ? std::nullopt : read_range(text, std::nullopt, context);
  if (!values && time) values = read_range(text, time, context);
  if (values) return *values;
  throw InputError(
      fmt::format("{} is not start:stop:step{}", context, time ? ", with dates like 2024-01-31T12:00:00" : ""));
}

std::vector<double> parse_range(const std::string& text, bool dates, const std::string& option) {
  return parse_range(text, Column{.is_date = dates}, option);
}

}  // namespace ggpcm
