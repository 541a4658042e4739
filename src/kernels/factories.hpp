// The kernels of the table, apart from the default. Models are numbered as in Bruinsma (2016).
#pragma once

#include <cstdint>

#include "ggpcm/kernels/kernel.hpp"

namespace ggpcm {

using Lines = std::vector<SpectralLine>;

/// The rows of the thesis's Table 4.1 that are sums of mixed profiles.
enum class MixingModel : std::uint8_t { icm, lcm, slfm, mtgp, cgp, cmogp };
[[nodiscard]] std::unique_ptr<Kernel> make_mixing_kernel(MixingModel model, const KernelSettings& settings,
                                                         const Layout& layout);

[[nodiscard]] std::unique_ptr<Kernel> make_lfm_kernel(const KernelSettings&, const Layout&, const Lines&);
[[nodiscard]] std::unique_ptr<Kernel> make_csm_kernel(const KernelSettings&, const Layout&, const Lines&);
[[nodiscard]] std::unique_ptr<Kernel> make_akm_kernel(const KernelSettings&, const Layout&, const Lines&);
[[nodiscard]] std::unique_ptr<Kernel> make_deep_kernel(const KernelSettings&, const Layout&, const Lines&);
[[nodiscard]] std::unique_ptr<Kernel> make_adkm_kernel(const KernelSettings&, const Layout&, const Lines&);
[[nodiscard]] std::unique_ptr<Kernel> make_state_space_kernel(const KernelSettings&, const Layout&, const Lines&);

/// The settings' systems, with a coloured excitation if they ask for one or if any system feeds through.
[[nodiscard]] std::vector<StateSpace> driven_systems(const KernelSettings& settings, const Layout& layout);

/// More latent excitations than this add little but cost.
inline constexpr int kUsualLatents = 8;

}  // namespace ggpcm
