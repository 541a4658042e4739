// From the user's settings and the layout of the data to lattices.
#pragma once

#include <vector>

#include "ggpcm/inference/model.hpp"
#include "inference/mean_field/excitations.hpp"

namespace ggpcm::mean_field {

/// A scale is the length in the filter prior's exp(-(t - t')^2 / (2 scale^2)): this many lattice steps.
inline constexpr double kStepsPerScale = std::numbers::sqrt2;

struct Candidates {
  std::vector<Design> designs;  ///< from coarse to fine; only one if the settings fix the scale
  bool cut_by_budget = false;   ///< whether the data could resolve a finer one
};

/// Throws InputError for what the method does not support.
void check_settings(const Layout& layout, const ModelSettings& settings);
[[nodiscard]] Candidates candidate_designs(const Layout& layout, const KernelSettings& settings);
[[nodiscard]] TrendBasis trend_basis(const Layout& layout, const ModelSettings& settings);
[[nodiscard]] inline Family family_of(const ModelSettings& settings) {
  return settings.factorised ? Family::factorised : Family::joint;
}

/// Of one evaluation of the free energy and its gradient.
[[nodiscard]] double evaluation_flops(const Lattice& lattice);

}  // namespace ggpcm::mean_field
