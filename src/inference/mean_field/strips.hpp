#pragma once

#include "ggpcm/linalg/matrix.hpp"
#include "ggpcm/parallel/communicator.hpp"

namespace ggpcm::mean_field {

/// Every rank has some rows of a tall matrix, and wants others. Returns those, summed over the ranks that have them.
/// `columns` is the same on all ranks. Collective.
[[nodiscard]] Matrix sum_of_strips(const Communicator& comm, const double* strip, Range had, Range wanted,
                                   Index columns);

}  // namespace ggpcm::mean_field
