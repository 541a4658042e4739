#pragma once

#include "ggpcm/inference/model.hpp"

namespace ggpcm {

/// The result of fit_kernel, finished or not.
[[nodiscard]] std::unique_ptr<Posterior> load_kernel_posterior(const Layout& layout, const ModelSettings& settings,
                                                               const Record& state);

}  // namespace ggpcm
