// The residuals K^-1 (y - trend) on a regular grid, where Fourier transforms can search them for what a fit has missed.
#pragma once

#include <array>

#include "ggpcm/engines/blocks.hpp"
#include "ggpcm/linalg/fourier.hpp"

namespace ggpcm::learner {

/// The grid, and the frequencies of its transform.
struct Bins {
  /// An axis with fewer bins has no room for a spectral line, and is not tapered.
  static constexpr Index kShortestAxis = 12;

  explicit Bins(const Layout& layout);

  /// In cycles per working unit.
  [[nodiscard]] double resolution(int axis) const { return 1 / (width[axis] * static_cast<double>(shape[axis])); }
  /// The signed number of a bin's frequency on each axis.
  [[nodiscard]] std::array<Index, kMaxAxes> wave(Index bin) const;

  GridShape shape;
  Vector width;
  Vector highest;        ///< the frequency that the data resolve, per axis
  Index replicates = 1;  ///< how many of them are binned
};

/// The residuals of a coarse subset of at most about so many values, summed in each bin. Columns run over the data and
/// the simulations of the process, then the outputs, then the replicates. The taper is Hann's. Collective.
[[nodiscard]] Matrix binned_residuals(const Communicator& comm, BlocksEngine& engine, const Layout& layout,
                                      const Process& process, const Bins& bins, Index values, Index simulations,
                                      bool tapered);

}  // namespace ggpcm::learner
