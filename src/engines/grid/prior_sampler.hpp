#pragma once

#include <memory>

#include "engines/grid/block_spectrum.hpp"
#include "engines/grid/box_field.hpp"
#include "ggpcm/linalg/random.hpp"
#include "ggpcm/parallel/log.hpp"

namespace ggpcm::grid {

/// Draws a stationary process on a box by circulant embedding: white noise on a torus, times the root of each
/// frequency's block. On a torus as long as the box plus the covariance's reach, the sum over images is positive
/// semidefinite and equals the covariance within the box. Terms that reach too far for that are drawn on their own
/// coarser lattice and interpolated. If they are also too rough, the torus is cut short, and negative eigenvalues are
/// set to zero (the nearest positive-semidefinite matrix; Bruinsma 2016, Appendix D.2) with a warning.
class PriorSampler {
 public:
  /// The communicator must outlive it. Collective.
  PriorSampler(const Communicator& comm, Log& log, const Lattice& lattice, const Covariance& covariance);

  /// Collective.
  [[nodiscard]] BoxField draw(const Random& random) const;

 private:
  struct Part {
    GridShape strides, box;
    std::unique_ptr<GridTransform> transform;
    BlockSpectrum root;
  };
  /// Returns each output's variance that clipping added.
  Vector add_part(const Lattice& lattice, const Terms& terms, const GridShape& strides, double most_cells);

  const Communicator& comm_;
  GridShape shape_;
  int outputs_;
  std::vector<Part> parts_;
};

}  // namespace ggpcm::grid
