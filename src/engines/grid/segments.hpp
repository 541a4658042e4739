#pragma once

#include "engines/grid/lanes.hpp"
#include "engines/grid/lattice.hpp"
#include "ggpcm/data/trend.hpp"

namespace ggpcm::grid {

/// The lags of one tile: the first coordinate from 0 up, and the others of either sign.
[[nodiscard]] Index half_lag_count(const GridShape& tile);
/// The box itself, or the largest tile with few enough lags into which it divides about evenly.
[[nodiscard]] GridShape tile_shape(const GridShape& box, int outputs, Index most_lags);

/// The data, cut into segments, each of which is one tile of one replicate. With g_i the number of values of output i
/// in a cell of a segment and n_i their total, these are the statistics that the Whittle likelihood needs. They depend
/// on the data alone. Everything is collective.
class Segments {
 public:
  /// The transform has the shape of a tile. It and the data must outlive this.
  Segments(const Observations& data, const Lattice& lattice, const GridTransform& transform);

  /// n_i
  [[nodiscard]] const Vector& counts() const { return counts_; }
  /// Per output.
  [[nodiscard]] const Vector& mean_known_noise() const { return mean_known_noise_; }

  /// c_ik(r) = sum over segments and cells t of g_i(t + r) g_k(t) / sqrt(n_i n_k): lags x N^2.
  [[nodiscard]] Matrix overlaps(const std::vector<Cell>& lags) const;

  /// For each kLanes of this rank's frequencies, the transforms J of the values (row i) and of each regressor k (row
  /// (1 + k) N + i), over sqrt(n_i). There is a column for each segment, or fewer that have the same J J^H.
  [[nodiscard]] std::vector<LaneMatrix> amplitudes(const TrendBasis& basis) const;

 private:
  struct Member {
    Index segment, entry, row;  // entry = cell of the tile * N + output
  };
  /// This rank's members of a segment.
  [[nodiscard]] std::span<const Member> members(Index segment) const;

  const Observations& data_;
  const GridTransform& transform_;
  std::vector<Member> members_;
  std::vector<Index> segments_;  // those with values on some rank
  Vector counts_, mean_known_noise_, scales_;
};

}  // namespace ggpcm::grid
