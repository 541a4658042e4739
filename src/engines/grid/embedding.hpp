#pragma once

#include "engines/grid/block_spectrum.hpp"
#include "engines/grid/grid_data.hpp"

namespace ggpcm::grid {

/// Exact products with the covariance matrix of a box's cells, which is part of a block-circulant one on a larger
/// torus. The padding is as wide as the covariance reaches, so nothing wraps round unless the lattice does. Everything
/// is collective.
class Embedding {
 public:
  /// For covariances that reach no further than this. The lattice must outlive it.
  Embedding(const Communicator& comm, const Lattice& lattice, int outputs, const GridShape& reach);
  [[nodiscard]] static GridShape torus(const Lattice& lattice, const GridShape& reach);

  void load(const Covariance& covariance) { blocks_.load_symmetric(covariance.terms(), lattice_); }
  [[nodiscard]] Route route_from(std::span<const Value> values) const;

  /// K v, for values that `route` places.
  [[nodiscard]] Vector multiply(Route& route, const Vector& v);
  /// K(every cell, values) v
  [[nodiscard]] BoxField spread(Route& route, const Vector& v);

 private:
  void convolve(Route& route, const Vector& v);

  const Communicator& comm_;
  const Lattice& lattice_;
  GridTransform transform_;
  BlockSpectrum blocks_;
  Vector field_;
  Index first_cell_;  // of the box, on the torus
};

}  // namespace ggpcm::grid
