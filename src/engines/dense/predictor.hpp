#pragma once

#include "engines/dense/solver.hpp"

namespace ggpcm::dense {

/// The solver must outlive the predictor.
[[nodiscard]] std::unique_ptr<Predictor> make_predictor(Solver& solver, std::vector<Process> processes);

}  // namespace ggpcm::dense
