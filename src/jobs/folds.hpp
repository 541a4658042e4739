#pragma once

#include <vector>

#include "ggpcm/data/layout.hpp"

namespace ggpcm {

/// Each value's fold. The box around the data is cut into at least 4 `folds` equal tiles, which are dealt to the folds
/// along diagonals, so that a fold is several separate gaps. Each output and each trial starts the deal one fold later,
/// so that an output's gap can be filled from the others.
[[nodiscard]] std::vector<int> contiguous_folds(const Observations& data, const Layout& layout, int folds);

/// Each value's fold, from a hash of its place and output.
[[nodiscard]] std::vector<int> random_folds(const Observations& data, int folds, std::uint64_t seed);

}  // namespace ggpcm
