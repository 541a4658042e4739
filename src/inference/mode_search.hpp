#pragma once

#include "inference/fitting.hpp"

namespace ggpcm {

/// Moves a candidate to the mode of the parameters that the stage frees, until the stage has taken `most` iterations.
/// True if it converged.
bool climb(Fitting& fit, Candidate& candidate, int most);

}  // namespace ggpcm
