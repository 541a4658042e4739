// The factorisation and the inverse of distributed_matrix.hpp, for callers that must be able to stop them.
#pragma once

#include <functional>

#include "ggpcm/linalg/distributed_matrix.hpp"

namespace ggpcm {

/// Called by all ranks of a grid together, a few times a second, with no message under way. It may throw on them all.
using Pause = std::function<void()>;

[[nodiscard]] bool cholesky_in_place(DistributedMatrix& a, const Pause& pause);
void invert_from_cholesky(DistributedMatrix& factor, const Pause& pause);

}  // namespace ggpcm
