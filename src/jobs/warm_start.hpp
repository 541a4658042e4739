#pragma once

#include "ggpcm/jobs/model_file.hpp"

namespace ggpcm {

/// The model at `path`, as a start for `model`. Throws InputError unless it has the same kernel and columns.
/// Collective.
[[nodiscard]] WarmStart read_warm_start(const Communicator& comm, const std::string& path, const SavedModel& model);

}  // namespace ggpcm
