#pragma once

#include "inference/mean_field/direct.hpp"
#include "inference/mean_field/free_energy.hpp"

namespace ggpcm::mean_field {

/// The parameters and their optimal q(x), in the thesis's variables and the data's units, so that the direct evaluation
/// can check the fast one. It is dense, and `energy` must be on a single rank.
[[nodiscard]] DirectModel to_direct(const FreeEnergy& energy, const Parameters& parameters);

}  // namespace ggpcm::mean_field
