#pragma once

#include "ggpcm/engines/blocks.hpp"

namespace ggpcm::learner {

/// A first guess at how late each output is, on one axis, from the peaks of the residuals' cross-correlations. In
/// `independent` no output informs another. Empty if no pair is correlated at any lag. Collective.
[[nodiscard]] Vector find_delays(const Communicator& comm, BlocksEngine& engine, const Layout& layout,
                                 const Process& independent);

}  // namespace ggpcm::learner
