#pragma once

#include <optional>

#include "ggpcm/engines/blocks.hpp"
#include "ggpcm/kernels/kernel.hpp"

namespace ggpcm {

/// The peak that stands highest above its surroundings in the periodogram of K^-1 (y - trend), unless chance explains
/// it. That periodogram is taken relative to the one of simulated data with the same gaps. Collective.
[[nodiscard]] std::optional<SpectralLine> find_spectral_line(const Communicator& comm, BlocksEngine& engine,
                                                             const Layout& layout, const Process& process);

}  // namespace ggpcm
