#pragma once

#include <memory>

#include "engines/blocks/arrangement.hpp"

namespace ggpcm {

/// Kriging from each target's neighbourhood. `settings` may have zeros. The data must outlive the predictor.
[[nodiscard]] std::unique_ptr<Predictor> make_local_predictor(const Communicator& comm, Log& log,
                                                              const Observations& data, const Layout& layout,
                                                              const SearchSpace& space, const BlockSettings& settings,
                                                              std::vector<Process> processes);

}  // namespace ggpcm
