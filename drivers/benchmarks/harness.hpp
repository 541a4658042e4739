#pragma once

#include <cmath>
#include <functional>

#include "ggpcm/linalg/factor.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm {

/// The slowest rank's wall-clock time, in the fastest of some runs.
inline double seconds_of(const Communicator& comm, int runs, const std::function<void()>& work) {
  double best = HUGE_VAL;
  for (int run = 0; run < runs; ++run) {
    comm.barrier();
    const PhaseTimer timer("benchmark");
    work();
    best = std::min(best, comm.max(timer.seconds()));
  }
  return best;
}

/// Runs a benchmark on all ranks, each with one BLAS thread.
inline int benchmark_main(int argc, char** argv, int (*run)(const Communicator&, int, char**)) {
  const MpiSession session(argc, argv);
  set_blas_threads(1);
  const Communicator comm(MPI_COMM_WORLD);
  return run_program(comm, argv[0], [&] { return run(comm, argc, argv); });
}

}  // namespace ggpcm
