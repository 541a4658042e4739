#pragma once

#include "ggpcm/inference/model.hpp"

namespace ggpcm {

/// The structured and map methods. They fit the kernel's centre, add the delays, spectral lines and trend that the
/// evidence supports, and then fit the filters.
[[nodiscard]] FitResult fit_kernel(const Communicator& comm, Log& log, const Observations& data, const Layout& layout,
                                   const ModelSettings& settings, const Record& resume, const Observer& observer);

}  // namespace ggpcm
