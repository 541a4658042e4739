#include "inference/learner/warm_start.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "inference/learner/format_1.hpp"
#include "inference/learner/schedule.hpp"

namespace ggpcm::learner {
namespace {

/// The kernel's parameters by term and role. Rungs count up from 0, and lines down from -2 by their `numbers`, so that
/// both keep their names when the ladder grows or a line goes.
std::map<std::pair<int, Role>, std::vector<Index>> slices_of(const ProcessFamily& family,
                                                             const std::vector<int>& numbers) {
  if (family.kernel().size() == 0) return {};
  const int terms = 1 + std::ranges::max(family.kernel().owners(), {}, &Owner::term).term;
  const int rungs = std::max(0, terms - static_cast<int>(numbers.size()));
  std::map<std::pair<int, Role>, std::vector<Index>> slices;
  for (Index i = family.kernel_first(); i < family.size(); ++i) {
    const int term = family.owner(i).term;
    if (std::ranges::count(family.structure().dropped, term) > 0) continue;
    slices[{term < rungs ? term : -2 - numbers[term - rungs], family.role(i)}].push_back(i);
  }
  return slices;
}

Candidate started(const ModelSettings& settings, const Layout& layout, const DataSummary& summary,
                  Structure structure) {
  const DataSummary::Regression& regression = structure.linear ? summary.linear : summary.plain;
  structure.noise_floor = regression.noise_floor();
  structure.rungs = rungs_for(settings, layout);
  const ProcessFamily family(settings, layout, structure);
  Vector parameters = family.start(summary.correlations);
  family.set_trend(parameters, regression.coefficients);
  family.set_noise(parameters,
                   family.noise_variance(parameters).cwiseProduct(regression.residual_variance.cwiseMin(1.0)));
  return {std::move(structure), std::move(parameters)};
}

}  // namespace

Candidate cold_start(const ModelSettings& settings, const Layout& layout, const DataSummary& summary) {
  return started(settings, layout, summary, {.linear = settings.trend == "linear"});
}

Candidate warm_start(const WarmStart& earlier, const ModelSettings& settings, const Layout& layout,
                     const DataSummary& summary) {
  const Candidate old = is_format_1(earlier.state) ? read_format_1(earlier.layout, earlier.settings, earlier.state).mean
                                                   : Candidate::from_record(earlier.state);
  const ProcessFamily from(earlier.settings, earlier.layout, old.structure);
  from.check(old.parameters);

  Structure structure{.linear = settings.trend == "linear" || (settings.trend == "auto" && old.structure.linear)};
  if (allows_delays(settings)) structure.delays = old.structure.delays * earlier.axis_ratio[0];
  std::vector<int> all(old.structure.lines.size()), kept;
  std::iota(all.begin(), all.end(), 0);
  for (int carriers = 0; const int number : all) {
    const SpectralLine& line = old.structure.lines[number];
    if (is_drift(line) ? !allows_drift(settings) : ++carriers > settings.kernel.max_carriers) continue;
    kept.push_back(number);
    structure.lines.push_back({line.frequency.cwiseQuotient(earlier.axis_ratio),
                               line.length.cwiseProduct(earlier.axis_ratio), line.variance});
  }
  Candidate start = started(settings, layout, summary, std::move(structure));
  const ProcessFamily to(settings, layout, start.structure);
  to.set_noise(start.parameters, from.noise_variance(old.parameters));
  if (allows_delays(settings)) to.set_delays(start.parameters, from.delays(old.parameters) * earlier.axis_ratio[0]);

  const auto old_slices = slices_of(from, all);
  for (const auto& [name, slice] : slices_of(to, kept)) {
    const auto found = old_slices.find(name);
    if (found == old_slices.end() || found->second.size() != slice.size()) continue;
    start.parameters(slice) = old.parameters(found->second);
    if (name.second == Role::filter && !start.parameters(slice).isZero(0)) {
      start.structure.filtered.push_back(to.owner(slice[0]).term);
    }
  }
  return start;
}

}  // namespace ggpcm::learner
