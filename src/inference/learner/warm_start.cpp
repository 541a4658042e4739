#include "inference/learner/warm_start.hpp"

#include <algorithm>
#include <map>

#include "inference/choices.hpp"
#include "inference/learner/format_1.hpp"

namespace ggpcm::learner {
namespace {

/// The kernel's parameters by term and role. Rungs count up from 0 and lines down from -2, so that they keep their
/// numbers when the ladder grows.
std::map<std::pair<int, Role>, std::vector<Index>> slices_of(const ProcessFamily& family) {
  const int terms = 1 + std::ranges::max(family.kernel().owners(), {}, &Owner::term).term;
  const int rungs = std::max(0, terms - static_cast<int>(family.structure().lines.size()));
  std::map<std::pair<int, Role>, std::vector<Index>> slices;
  for (Index i = family.kernel_first(); i < family.size(); ++i) {
    const int term = family.owner(i).term;
    if (std::ranges::count(family.structure().dropped, term) > 0) continue;
    slices[{term < rungs ? term : rungs - 2 - term, family.role(i)}].push_back(i);
  }
  return slices;
}

/// A ladder's spectrum ripples between its rungs. Much data would see that, and pull the long rungs down to smooth it,
/// which leaves none for the gaps. So the ladder is denser beyond kManyValues for each pair of outputs: twice, at a
/// hundred times that. A single series always has it twice as dense, since its rungs cost little, and a forecast from
/// rungs far apart is too sure of itself.
int rungs_for(const ModelSettings& settings, const Layout& layout, const Structure& plain) {
  constexpr double kManyValues = 1e4, kMostRungs = 16;
  const auto usual = static_cast<double>(ProcessFamily(settings, layout, plain).terms_with(Role::centre).size());
  const auto values = static_cast<double>(most_values_to_learn_from(layout.values, settings.learn_from));
  if (usual == 0 || settings.kernel.components > 0) return 0;
  const double least = layout.axes == 1 && layout.outputs == 1 ? 2 : 1;
  const double density = std::clamp(1 + std::log10(values / std::pow(layout.outputs, 2) / kManyValues) / 2, least, 2.0);
  return static_cast<int>(std::min(kMostRungs, 1 + std::round((usual - 1) * density)));
}

Candidate started(const ModelSettings& settings, const Layout& layout, const DataSummary& summary,
                  Structure structure) {
  const DataSummary::Regression& regression = structure.linear ? summary.linear : summary.plain;
  structure.noise_floor = regression.noise_floor();
  structure.rungs = rungs_for(settings, layout, {.noise_floor = structure.noise_floor});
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

  Structure structure{old.structure.lines,
                      settings.trend == "linear" || (settings.trend == "auto" && old.structure.linear),
                      old.structure.delays * earlier.axis_ratio[0]};
  for (SpectralLine& line : structure.lines) {
    line.frequency.array() /= earlier.axis_ratio.array();
    line.length.array() *= earlier.axis_ratio.array();
  }
  Candidate start = started(settings, layout, summary, std::move(structure));
  const ProcessFamily to(settings, layout, start.structure);
  to.set_noise(start.parameters, from.noise_variance(old.parameters));
  to.set_delays(start.parameters, from.delays(old.parameters) * earlier.axis_ratio[0]);
  if (to.kernel().size() == 0 || from.kernel().size() == 0) return start;

  const auto old_slices = slices_of(from);
  for (const auto& [name, slice] : slices_of(to)) {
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
