#pragma once

#include "ggpcm/jobs/model_file.hpp"

namespace ggpcm {

/// The model read from `path`, as a start for `model`. Throws InputError unless it has the same kernel and columns.
[[nodiscard]] WarmStart warm_start_from(SavedModel earlier, const std::string& path, const SavedModel& model);

}  // namespace ggpcm
