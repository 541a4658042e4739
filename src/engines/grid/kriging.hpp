#pragma once

#include <map>

#include "engines/grid/embedding.hpp"
#include "engines/grid/mean_function.hpp"
#include "engines/grid/preconditioner.hpp"
#include "ggpcm/engines/grid.hpp"

namespace ggpcm::grid {

/// Solves K alpha = r by preconditioned conjugate gradients, for any of some processes and any replicate. They all use
/// the first process's preconditioner, since draws from one posterior are alike. Everything is collective.
class Kriging {
 public:
  /// The arguments must outlive it.
  Kriging(const Communicator& comm, Log& log, const Layout& layout, const Lattice& lattice, const GridData& data,
          const std::vector<Process>& processes, const GridSettings& settings);

  /// The posterior mean, had the replicate's values less their trend been `residuals`. Changing the process from one
  /// call to the next costs a pass over all lags.
  [[nodiscard]] MeanFunction solve(int process, int replicate, const Vector& residuals);

 private:
  struct System {
    Route route;
    Preconditioner preconditioner;
  };
  Vector solve_with_jitter(System& system, const Vector& noise, const Vector& variance, const Vector& residuals);
  /// Nothing if the matrix turns out to be indefinite.
  std::optional<Vector> conjugate_gradients(System& system, const Vector& noise, Vector residual);

  const Communicator& comm_;
  Log& log_;
  const Lattice& lattice_;
  const GridData& data_;
  const std::vector<Process>& processes_;
  GridSettings settings_;
  Embedding embedding_;
  int loaded_ = -1;
  Stencils stencils_;
  std::map<int, System> systems_;  // by replicate
};

}  // namespace ggpcm::grid
