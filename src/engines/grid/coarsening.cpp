#include "engines/grid/coarsening.hpp"

#include <algorithm>
#include <numeric>

namespace ggpcm::grid {
namespace {

constexpr int kNodes = 12;
constexpr int kMiddle = kNodes / 2 - 1;  // the node at or just below the point
constexpr double kFirstTry = 0.35;       // of a length scale
constexpr double kTolerance = 1e-5;      // of the variance

/// Lagrange's weights for a point `fraction` of the way from the middle node to the next.
std::array<double, kNodes> node_weights(double fraction) {
  std::array<double, kNodes> weights{};
  for (int j = 0; j < kNodes; ++j) {
    weights[j] = 1;
    for (int k = 0; k < kNodes; ++k) weights[j] *= k == j ? 1 : (kMiddle + fraction - k) / (j - k);
  }
  return weights;
}

/// Whether each output's variance is recovered from the covariances around it, as a carrier or a kink would prevent.
bool interpolates_well(const Covariance& covariance, int axis, double spacing) {
  const std::array weights = node_weights(0.5);
  Matrix lags = Matrix::Zero(2 * kNodes + 1, covariance.axes());
  for (int j = 0; j < kNodes; ++j) {
    lags(j, axis) = (j - kMiddle - 0.5) * spacing;
    lags(kNodes + j, axis) = lags(j, axis) + 0.382 * spacing;  // a carrier can look smooth on one comb, not on two
  }
  lags(2 * kNodes, axis) = 0.382 * spacing;
  const Matrix values = covariance.values(lags), at_zero = covariance.at_zero();
  for (int i = 0; i < covariance.outputs(); ++i) {
    const auto own = values.col(i * covariance.outputs() + i);
    const double centred = std::inner_product(weights.begin(), weights.end(), own.begin(), -at_zero(i, i));
    const double shifted = std::inner_product(weights.begin(), weights.end(), own.begin() + kNodes, -own[2 * kNodes]);
    if (std::max(std::abs(centred), std::abs(shifted)) > kTolerance * std::abs(at_zero(i, i))) return false;
  }
  return true;
}

/// `values` is (outer, coarse cells from `first` on, inner); the result has the fine cells of `wanted` in the middle.
std::vector<double> refine_dimension(const std::vector<double>& values, Index outer, Index inner, Index first,
                                     Index stride, Range wanted) {
  const Index length = std::ssize(values) / outer / inner;
  std::vector<std::array<double, kNodes>> weights(std::min(stride, wanted.end));
  for (Index i = 0; i < std::ssize(weights); ++i) weights[i] = node_weights(static_cast<double>(i) / stride);
  std::vector<double> result(outer * wanted.size() * inner);
  double* to = result.data();
  for (Index slice = 0; slice < outer; ++slice) {
    for (Index i = wanted.begin; i < wanted.end; ++i, to += inner) {
      const double* from = &values[(slice * length + i / stride - first) * inner];
      for (const double weight : weights[i % stride]) {
        for (Index k = 0; k < inner; ++k) to[k] += weight * *from++;
      }
    }
  }
  return result;
}

}  // namespace

GridShape smooth_strides(const Lattice& lattice, const Terms& terms, int outputs) {
  const Covariance covariance(lattice.dimensions(), outputs, terms);
  GridShape strides(lattice.dimensions(), 1);
  for (int d = 0; d < lattice.dimensions(); ++d) {
    if (lattice.period[d] > 0 || lattice.shape[d] == 1) continue;
    double rate = 1e-12;  // length scales a step
    for (const auto& term : terms) {
      rate = std::max(rate, term->inverse_scale().col(lattice.axis[d]).norm() * lattice.step[d]);
    }
    auto stride = static_cast<Index>(kFirstTry / rate);
    while (stride > 1 && !interpolates_well(covariance, lattice.axis[d], stride * lattice.step[d])) {
      stride = stride * 2 / 3;
    }
    strides[d] = std::max<Index>(1, stride);
  }
  return strides;
}

Lattice coarsen(const Lattice& lattice, const GridShape& strides) {
  Lattice coarse = lattice;
  for (int d = 0; d < lattice.dimensions(); ++d) {
    if (strides[d] == 1) continue;
    coarse.shape[d] = (lattice.shape[d] - 1) / strides[d] + kNodes;
    coarse.step[d] *= static_cast<double>(strides[d]);
    coarse.origin[d] -= kMiddle * coarse.step[d];
  }
  return coarse;
}

void add_refined(const BoxField& coarse, const GridShape& strides, BoxField& fine) {
  if (cell_count(strides) == 1) {
    fine.values() += coarse.values();
    return;
  }
  const Range rows = fine.rows();
  Range needed = rows;
  if (strides[0] > 1 && rows.size() > 0) needed = {rows.begin / strides[0], (rows.end - 1) / strides[0] + kNodes};
  std::vector<Index> cells(needed.size() * coarse.row_cells());
  std::iota(cells.begin(), cells.end(), needed.begin * coarse.row_cells());
  const RowMatrix fetched = coarse.fetch(cells);
  if (rows.size() == 0) return;

  std::vector values(fetched.data(), fetched.data() + fetched.size());
  Index outer = 1, inner = cell_count(coarse.shape()) * fetched.cols();
  for (std::size_t d = 0; d < strides.size(); ++d) {
    const Range wanted = d == 0 ? rows : Range{0, fine.shape()[d]};
    inner /= coarse.shape()[d];
    if (strides[d] > 1) values = refine_dimension(values, outer, inner, d == 0 ? needed.begin : 0, strides[d], wanted);
    outer *= wanted.size();
  }
  fine.values() += Eigen::Map<const RowMatrix>(values.data(), outer, inner);
}

}  // namespace ggpcm::grid
