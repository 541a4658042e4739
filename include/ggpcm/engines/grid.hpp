#pragma once

#include "ggpcm/engines/blocks.hpp"

namespace ggpcm {

struct GridSettings {
  /// The likelihood of a grid with more distinct lags than this is that of equal tiles, taken as independent.
  Index most_lags = 400'000;
  double tolerance = 1e-7;     ///< of conjugate gradients, on the relative residual in the preconditioner's norm
  int most_iterations = 2000;  ///< after which they give up, with a warning
  /// Means off the lattice or outside its box are plain sums over the data while points x cells is below this.
  Index most_direct_pairs = 4'000'000;
};

/// For data on a lattice, with any gaps: the debiased Whittle likelihood, and exact predictive means by conjugate
/// gradients. Variances come from the blocks engine's local solves. `data` must outlive the engine. It may be empty on
/// every rank, and then draws come from the prior. Throws InputError unless layout.on_lattice().
[[nodiscard]] std::unique_ptr<Engine> make_grid_engine(const Communicator& comm, Log& log, const Observations& data,
                                                       const Layout& layout, const BlockSettings& local = {},
                                                       const GridSettings& settings = {});

/// An estimate of the engine's peak memory, which it reaches while it predicts. Needs layout.on_lattice().
[[nodiscard]] double grid_bytes_per_rank(const Layout& layout, int ranks);

}  // namespace ggpcm
