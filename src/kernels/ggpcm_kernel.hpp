#pragma once

#include "ggpcm/kernels/kernel.hpp"

namespace ggpcm {

/// The default kernel: centred filters on a ladder of scales, and on a carrier for each spectral line.
[[nodiscard]] std::unique_ptr<Kernel> make_ggpcm_kernel(const KernelSettings& settings, const Layout& layout,
                                                        const std::vector<SpectralLine>& lines);

}  // namespace ggpcm
