#pragma once

#include "ggpcm/inference/model.hpp"

namespace ggpcm::learner {

/// The result of learn, finished or not.
[[nodiscard]] std::unique_ptr<Posterior> load_kernel_posterior(const Layout& layout, const ModelSettings& settings,
                                                               const Record& state);

}  // namespace ggpcm::learner
