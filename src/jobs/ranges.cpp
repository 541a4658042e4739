#include <fmt/format.h>

#include <array>

#include "ggpcm/jobs/places.hpp"
#include "io/text/dates.hpp"
#include "jobs/text.hpp"

namespace ggpcm {
namespace {

std::optional<double> parse_step(std::string_view text, bool dates) {
  constexpr std::array<std::pair<std::string_view, double>, 4> kUnits = {
      {{"s", 1}, {"min", 60}, {"h", 3600}, {"d", 86400}}};
  for (const auto& [unit, seconds] : kUnits) {
    if (!dates || !text.ends_with(unit)) continue;
    const std::optional<double> count = parse_as<double>(text.substr(0, text.size() - unit.size()));
    return count ? std::optional(*count * seconds) : std::nullopt;
  }
  return parse_as<double>(text);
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

}  // namespace

std::vector<double> parse_range(const std::string& text, bool dates, const std::string& option) {
  const std::string_view all = text;
  const auto coordinate = [&](std::string_view part) { return dates ? io::parse_date(part) : parse_as<double>(part); };
  if (const std::optional<double> single = coordinate(all)) return {*single};
  const std::string context = fmt::format("{}: the range '{}'", option, text);
  const std::size_t last = all.rfind(':');
  const std::optional<double> step = parse_step(all.substr(last + 1), dates);
  // A time of day has colons of its own, so try each colon as the one between start and stop.
  for (std::size_t colon = all.find(':'); step && colon < last; colon = all.find(':', colon + 1)) {
    const auto start = coordinate(all.substr(0, colon)), stop = coordinate(all.substr(colon + 1, last - colon - 1));
    if (start && stop) return spell_out(*start, *stop, *step, context);
  }
  throw InputError(
      fmt::format("{} is not start:stop:step{}", context, dates ? ", with dates like 2024-01-31T12:00:00" : ""));
}

}  // namespace ggpcm
