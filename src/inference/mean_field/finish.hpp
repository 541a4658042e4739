// The quasi-Newton finish: L-BFGS on the free energy with q(x) maximised out, in all the parameters at once.
#pragma once

#include <functional>

#include "inference/mean_field/free_energy.hpp"

namespace ggpcm::mean_field {

/// Called after each iteration; returns false to stop.
using FinishObserver = std::function<bool(const Parameters&, const EnergyTerms&)>;

/// Runs at most `iterations`, reporting each improvement, and returns whether it converged. Collective.
bool finish(const FreeEnergy& energy, Parameters start, int iterations, const FinishObserver& observer);

}  // namespace ggpcm::mean_field
