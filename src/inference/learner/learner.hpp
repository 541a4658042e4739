#pragma once

#include "ggpcm/inference/model.hpp"

namespace ggpcm::learner {

/// The structured and map methods. On a batch that doubles, they climb to the mode and try each proposal; `structured`
/// then averages over the posterior, where that is wide enough to matter.
[[nodiscard]] FitResult learn(const Communicator& comm, Log& log, const FitControl& control, const Observations& data,
                              const Layout& layout, const ModelSettings& settings);

}  // namespace ggpcm::learner
