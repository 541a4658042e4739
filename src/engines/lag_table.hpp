#pragma once

#include <array>
#include <vector>

#include "ggpcm/kernels/covariance.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm {

/// Stands in for a covariance on one or two axes, at a cost for each lag that does not depend on the kernel.
///
/// The lags are tiled with square patches, each with a Chebyshev interpolant of degree 7 along every axis. The tiles
/// lie in nested shells round the origin, each twice as coarse as the last, since fine terms do not reach far. A patch
/// is built when a lag first falls in it. If it would miss the tolerance, its lags go to the covariance itself.
class LagTable {
 public:
  explicit LagTable(Counters& counters) : counters_(&counters) {}

  /// Whether a table would be faster than the covariance itself, for so many entries of matrices.
  [[nodiscard]] static bool pays_for(const Covariance& covariance, double entries);

  /// Starts afresh. The covariance must stay alive, and `spacing` is that of the points.
  void reset(const Covariance& covariance, const Vector& spacing, double tolerance);

  /// As in Covariance, but what the reverse pass adds to `adjoint` is complete only after flush.
  void evaluate(const ConstMatrixRef& lags, const MatrixRef& values) { evaluate_pair(0, lags, values); }
  void evaluate_pair(int first_pair, const ConstMatrixRef& lags, MatrixRef values);
  void add_adjoint(const ConstMatrixRef& lags, const ConstMatrixRef& weights, Vector& adjoint) {
    add_pair_adjoint(0, lags, weights, adjoint);
  }
  void add_pair_adjoint(int first_pair, const ConstMatrixRef& lags, const ConstMatrixRef& weights, Vector& adjoint);
  void flush(Vector& adjoint);
  [[nodiscard]] std::size_t bytes() const { return sizeof(Powers) * (coefficients_.size() + moments_.size()); }

 private:
  static constexpr int kOrder = 8;
  using Square = Eigen::Matrix<double, kOrder, kOrder>;
  using Powers = Eigen::Matrix<double, kOrder, 1>;

  template <int kAxes>
  void find_cells(const ConstMatrixRef& lags);
  /// Sets places_, patches_ and exact_rows_, and builds the patches that are missing.
  void locate(const ConstMatrixRef& lags);
  void build(const std::vector<int>& cells);
  [[nodiscard]] bool could_hide_a_term(int cell) const;
  /// The lag at each cell's corner nearest to lag 0, and a patch's value there.
  [[nodiscard]] Matrix inner_corners_of(std::span<const int> cells) const;
  [[nodiscard]] double at_inner_corner(int cell, const Powers* coefficients) const;
  [[nodiscard]] Matrix nodes_of(std::span<const int> cells) const;
  template <int kAxes>
  void interpolate(int pair, Index count, double* values) const;
  void spread_on_line(int pair, Index count, const double* weights);
  /// Sets by_patch_ and ends_, which spread_on_plane needs.
  void sort_by_patch(Index count);
  void spread_on_plane(int pair, Index count, const double* weights);

  /// A cell's lowest corner and its width, in units of the finest patch.
  struct Box {
    std::array<double, 2> corner;
    double width;
  };
  [[nodiscard]] Box box_of(int cell) const;

  Counters* counters_;
  const Covariance* covariance_ = nullptr;
  int axes_ = 1, pairs_ = 1;
  int nodes_ = kOrder;  // of a patch
  int radius_ = 0;      // of a shell, in its own patches; a power of two
  double tolerance_ = 0;
  Matrix map_, inverse_map_;  // from lags to units of the finest patch, and back
  struct Extent {
    double fineness;  // a bound on the term's lengths in one finest patch
    Vector reach;
  };
  std::vector<Extent> extents_;

  // Patch 0 is all zeros, and serves the cells that are evaluated exactly.
  std::vector<int> patch_of_cell_, cell_of_patch_;
  // For each patch and pair, with the first axis fastest: coefficients of powers, and the weights on them.
  std::vector<Powers, Eigen::aligned_allocator<Powers>> coefficients_, moments_;
  std::vector<int> weighted_;  // of each patch: whether it has moments

  // Of the last lags, padded to a multiple of kOrder.
  Matrix places_;  // in -1..1 within the patch
  std::vector<int> patches_, exact_rows_;
  Matrix located_;                    // the lags themselves, since a reverse pass often follows on the same
  std::vector<int> by_patch_, ends_;  // their rows by patch, and where each patch's end
};

}  // namespace ggpcm
