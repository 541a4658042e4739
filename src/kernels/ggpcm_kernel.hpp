#pragma once

#include "ggpcm/kernels/kernel.hpp"

namespace ggpcm {

/// The default kernel: centred filters on a ladder of scales, and on a carrier for each spectral line.
[[nodiscard]] std::unique_ptr<Kernel> make_ggpcm_kernel(const KernelSettings& settings, const Layout& layout,
                                                        const std::vector<SpectralLine>& lines);

/// The same on one axis, with each output's filters centred on a learned delay. `delays` are their starting values.
/// Their parameters come after the rungs' and before the lines'.
[[nodiscard]] std::unique_ptr<Kernel> make_delayed_ggpcm_kernel(const KernelSettings& settings, const Layout& layout,
                                                                const std::vector<SpectralLine>& lines,
                                                                const Vector& delays);

}  // namespace ggpcm
