#pragma once

#include "engines/blocks/arrangement.hpp"

namespace ggpcm {

/// One draw of the prior, without its trend, at data and targets together.
struct PriorDraw {
  Observations residuals;  ///< the data, less the draw and less a draw of their noise; on any ranks
  RowMatrix at_targets;    ///< points x outputs
};

/// Draws block after block, each given its earlier neighbours. Collective.
[[nodiscard]] PriorDraw draw_prior_by_blocks(const Communicator& comm, Log& log, const Observations& data,
                                             const Targets& targets, const BlockSettings& settings,
                                             const Process& process, const Random& random);

}  // namespace ggpcm
