#pragma once

#include "ggpcm/engines/grid.hpp"

namespace ggpcm::grid {

/// What a grid engine was made from.
struct Problem {
  const Communicator& comm;
  Log& log;
  const Observations& data;
  Layout layout;
  BlockSettings local;
  GridSettings settings;
};

/// The problem must outlive the predictor. Nothing is solved until it is needed.
[[nodiscard]] std::unique_ptr<Predictor> make_predictor(const Problem& problem, std::vector<Process> processes);

}  // namespace ggpcm::grid
