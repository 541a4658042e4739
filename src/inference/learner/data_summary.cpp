#include "inference/learner/data_summary.hpp"

#include <algorithm>
#include <cmath>

#include "ggpcm/linalg/factor.hpp"

namespace ggpcm::learner {
namespace {

DataSummary::Regression regress(const Communicator& comm, const Observations& data, const Layout& layout,
                                const TrendBasis& basis) {
  constexpr double kRidge = 1e-9, kLeastVariance = 1e-20;
  const Index size = basis.size();
  Matrix products = Matrix::Zero(size, (size + 1) * data.outputs);  // X^T [X y], output after output
  Vector row(size + 1);
  for (Index i = 0; i < data.size(); ++i) {
    for (int k = 0; k < size; ++k) row[k] = basis.regressor(k, data.x(i), data.covariate_values(i));
    row[size] = data.y(i);
    for (Index k = 0; k <= size; ++k) products.col((size + 1) * data.output(i) + k) += row[k] * row.head(size);
  }
  comm.sum_in_place(elements(products));

  Trend trend{basis, Matrix(size, data.outputs)};
  for (Index output = 0; output < data.outputs && size > 0; ++output) {
    const auto own = products.middleCols((size + 1) * output, size + 1);
    const Matrix factor =
        cholesky(own.leftCols(size) + kRidge * (1 + layout.counts[output]) * Matrix::Identity(size, size));
    trend.coefficients.col(output) = own.col(size);
    solve_lower(factor, trend.coefficients.col(output));
    solve_lower_transposed(factor, trend.coefficients.col(output));
  }
  Vector squares = Vector::Zero(data.outputs);
  for (Index i = 0; i < data.size(); ++i) {
    squares[data.output(i)] += std::pow(data.y(i) - trend.at(data.output(i), data.x(i), data.covariate_values(i)), 2);
  }
  comm.sum_in_place(elements(squares));
  const Eigen::ArrayXd freedom = layout.counts.array() - static_cast<double>(size);
  return {trend.coefficients, (freedom > 0).select(squares.array() / freedom, 1.0).max(kLeastVariance)};
}

/// Outputs need not be observed at the same points, so they are compared in bins that hold a few values of each.
Matrix binned_correlations(const Communicator& comm, const Observations& data, const Layout& layout) {
  constexpr double kMostBins = 4096, kShrinkage = 0.1;
  Matrix identity = Matrix::Identity(data.outputs, data.outputs);
  if (data.outputs == 1) return identity;
  const double wanted = std::clamp(layout.counts.mean() / layout.replicates / 2, 2.0, kMostBins);
  const double side = std::ceil(std::pow(wanted, 1.0 / layout.axes));
  Matrix sums = Matrix::Zero(std::lround(std::pow(side, layout.axes)), data.outputs), counts = sums;
  for (Index i = 0; i < data.size(); ++i) {
    double bin = 0;
    for (int a = 0; a < layout.axes; ++a) {
      const double place = (data.x(i)[a] - layout.lower[a]) / layout.extent(a);
      bin = bin * side + std::clamp(std::floor(place * side + 1e-6), 0.0, side - 1);
    }
    sums(std::lround(bin), data.output(i)) += data.y(i);
    ++counts(std::lround(bin), data.output(i));
  }
  comm.sum_in_place(elements(sums));
  comm.sum_in_place(elements(counts));
  Matrix means = sums.cwiseQuotient(counts.cwiseMax(1.0));
  for (auto column : means.colwise()) column /= column.norm() + 1e-100;
  Matrix correlations = (1 - kShrinkage) * means.transpose() * means;
  correlations.diagonal().setOnes();
  return correlations;
}

}  // namespace

DataSummary::DataSummary(const Communicator& comm, const Observations& data, const Layout& layout,
                         const ModelSettings& settings)
    : plain(regress(comm, data, layout, {settings.trend != "none", 0, layout.covariates})),
      linear(regress(comm, data, layout, {settings.trend != "none", layout.axes, layout.covariates})),
      correlations(binned_correlations(comm, data, layout)) {}

}  // namespace ggpcm::learner
