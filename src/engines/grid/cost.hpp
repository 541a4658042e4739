#pragma once

#include <algorithm>

#include "ggpcm/data/layout.hpp"

namespace ggpcm::grid {

/// With more outputs than this, nothing is done in N x N blocks that can be done otherwise.
inline constexpr int kFewOutputs = 8;

/// From this many outputs on, predictions in the box come from a periodic process too, and variances from so many
/// draws.
inline constexpr int kManyToPredict = 17, kVarianceDraws = 48;

/// How many conditional draws fill each gap. Their noise adds to that of the data, and more are cheap if those are few.
[[nodiscard]] inline Index gap_draws_for(double values) {
  return static_cast<Index>(std::clamp(65'536 / std::max(1.0, values), 1.0, 8.0));
}

}  // namespace ggpcm::grid
