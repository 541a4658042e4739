#pragma once

#include "ggpcm/parallel/communicator.hpp"

namespace ggpcm::testing {

/// All the ranks of the test run.
inline Communicator world() { return Communicator(MPI_COMM_WORLD); }

/// This rank by itself, for the serial answer that a parallel one must match.
inline Communicator alone() { return Communicator(MPI_COMM_SELF); }

}  // namespace ggpcm::testing
