#pragma once

#include <algorithm>

#include "ggpcm/data/layout.hpp"

namespace ggpcm::grid {

/// With more outputs than this, nothing is done in N x N blocks that can be done otherwise.
inline constexpr int kFewOutputs = 8;

/// From this many outputs on, predictions in the box come from a periodic process too, and variances from so many
/// draws.
inline constexpr int kManyToPredict = 17, kVarianceDraws = 32;

/// How many conditional draws fill each gap. Their noise adds to that of the data, and more are cheap if those are few.
[[nodiscard]] inline Index gap_draws_for(double values) {
  return static_cast<Index>(std::clamp(65'536 / std::max(1.0, values), 1.0, 8.0));
}

/// Stencils beyond so many are not kept for the next tile.
inline constexpr Index kKeptStencils = 20'000;

// Estimates for the default kernel, which need layout.on_lattice(). A pass through memory counts as the flops of a
// matrix product that takes as long.

/// One follow() and some evaluations with their gradients, on about so many values.
[[nodiscard]] double learning_flops(const Layout& layout, double values, int evaluations);
/// Means and variances in the whole box, for a mixture of processes, with at least kManyToPredict outputs.
[[nodiscard]] double prediction_flops(const Layout& layout, int processes);
/// The peak while learning from all the values, summed over the ranks.
[[nodiscard]] double learning_bytes(const Layout& layout);

}  // namespace ggpcm::grid
