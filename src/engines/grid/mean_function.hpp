#pragma once

#include <map>

#include "engines/grid/box_field.hpp"

namespace ggpcm::grid {

/// m(t) = sum over cells x of K(t - x) alpha(x), anywhere.
///
/// In the box it is looked up. A few other points are summed directly. For many, space is tiled with windows a little
/// larger than the box, and one convolution gives m on a window's cells. Between cells, m(t) = E[E[f(t) | f on the
/// lattice] | y], and the inner expectation, whose data have neither noise nor gaps, needs only the nearest cells.
class MeanFunction {
 public:
  /// The first three arguments must outlive it.
  MeanFunction(const Communicator& comm, const Lattice& lattice, const Covariance& covariance, BoxField weights,
               BoxField means_in_box);

  /// points x outputs. Collective.
  [[nodiscard]] RowMatrix at(const std::vector<Position>& points, Index most_direct_pairs);

 private:
  RowMatrix sum_directly(const std::vector<Position>& points) const;
  RowMatrix through_windows(const std::vector<Position>& points);
  const BoxField& window(const Cell& origin, const GridShape& shape);

  const Communicator* comm_;
  const Lattice* lattice_;
  const Covariance* covariance_;
  BoxField weights_, means_in_box_;
  std::map<Cell, BoxField> windows_;  // a few, by origin
};

}  // namespace ggpcm::grid
