#pragma once

#include <array>
#include <functional>

#include "ggpcm/data/layout.hpp"
#include "ggpcm/kernels/covariance.hpp"
#include "ggpcm/linalg/fourier.hpp"

namespace ggpcm::grid {

/// Whole-number coordinates along the dimensions of a box. Unused ones are 0.
using Cell = std::array<Index, kMaxAxes>;
/// The same, not necessarily whole.
using Position = std::array<double, kMaxAxes>;

/// Cells are numbered with the last dimension fastest.
[[nodiscard]] Index cell_number(const Cell& cell, const GridShape& shape);
[[nodiscard]] Cell cell_at(Index number, const GridShape& shape);
[[nodiscard]] Cell cell_below(const Position& position);
[[nodiscard]] bool is_whole(const Position& position);
/// In [0, size), whatever the sign of `index`.
[[nodiscard]] inline Index wrap(Index index, Index size) { return (index % size + size) % size; }

/// A box of evenly spaced points. All members are per dimension.
struct Lattice {
  GridShape shape;
  GridShape period;       ///< in steps, or 0. The covariance on a dimension that wraps is summed over its images.
  std::vector<int> axis;  ///< the input axis along which the dimension runs
  Vector step, origin;

  /// The layout's box, longest dimension first, so that slabs are many and even.
  [[nodiscard]] static Lattice of(const Layout& layout);

  [[nodiscard]] int dimensions() const { return static_cast<int>(shape.size()); }
  /// In steps from the origin. Coordinates within rounding of a whole number are made whole, and then wrapped.
  [[nodiscard]] Position position(const double* x) const;
  /// Of a point that lies in the box.
  [[nodiscard]] Cell cell(const double* x) const;
  /// Per dimension, the steps beyond which the terms count as zero.
  [[nodiscard]] GridShape reach(const Terms& terms) const;
};

/// One coordinate of a lag, with its part in the lag's place in some array and in its weight.
struct AxisLag {
  double steps;
  Index place;
  double weight = 1;
};
/// All the lags that take one coordinate from each dimension's list. Their places add and their weights multiply.
using LagGrid = std::vector<std::vector<AxisLag>>;

struct LagBatch {
  Matrix lags;  ///< rows, in the inputs' units
  std::vector<Index> places;
  std::vector<double> weights;
};
/// Visits the lags, and their images, that are within the term's reach.
void for_each_lag_batch(const std::shared_ptr<const Term>& term, const Lattice& lattice, const LagGrid& grid,
                        const std::function<void(const LagBatch&)>& visit);
/// The same for each term in turn, with its values (lags x N^2) times the lags' weights.
void for_each_value_batch(const Terms& terms, int outputs, const Lattice& lattice, const LagGrid& grid,
                          const std::function<void(const std::vector<Index>& places, const Matrix& values)>& visit);

}  // namespace ggpcm::grid
