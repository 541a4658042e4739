#pragma once

#include "engines/grid/grid_data.hpp"
#include "engines/grid/torus.hpp"

namespace ggpcm::grid {

/// The whole box, or the largest tile with few enough lags into which it divides about evenly.
[[nodiscard]] Lattice tile_of(const Lattice& box, int outputs, Index most_lags);

/// One tile of one replicate. A rank has the values in its even share of the tile's rows, by cell and then output.
/// Those that repeat an output in a cell are averaged.
struct Segment {
  int replicate;
  Lattice tile;
  Index size;  ///< values, on all ranks
  std::vector<Value> values;
  RowMatrix columns;  ///< of each value: y, then the covariates

  /// From the values to a torus round the tile. Collective.
  [[nodiscard]] Route route_to(const Torus& torus) const;
  /// y - trend
  [[nodiscard]] Vector residuals(const Trend& trend) const;
};

/// The segments that have values, in an order in which any first few are spread over them all. Collective.
[[nodiscard]] std::vector<Segment> cut_into_segments(const Communicator& comm, const Observations& data,
                                                     const Lattice& box, const Lattice& tile);

}  // namespace ggpcm::grid
