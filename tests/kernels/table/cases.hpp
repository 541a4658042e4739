// Layouts, settings and slow references that the kernels' tests share.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "ggpcm/kernels/kernel.hpp"
#include "ggpcm/linalg/factor.hpp"
#include "ggpcm/linalg/random.hpp"

namespace ggpcm {

/// A unit box whose axes are sampled ever more coarsely.
inline Layout box(int axes, int outputs, bool sphere = false) {
  Layout layout{.axes = axes, .outputs = outputs, .values = 1000, .sphere = sphere};
  layout.counts = Vector::Constant(outputs, 1000.0 / outputs);
  layout.upper = Vector::Constant(axes, 0.5);
  layout.lower = -layout.upper;
  layout.spacing = layout.finest = 0.01 * Vector::LinSpaced(axes, 1, axes);
  layout.period = Vector::Zero(axes);
  return layout;
}

inline Matrix matrix_of(Index rows, const std::vector<double>& entries) {
  return Eigen::Map<const RowMatrix>(entries.data(), rows, std::ssize(entries) / rows);
}

/// A damped oscillator whose outputs are its position and a multiple of its velocity.
inline StateSpace oscillator(int outputs) {
  return {matrix_of(2, {0, 30, -30, -20}), matrix_of(2, {0, 6}), matrix_of(2, {1, 0, 0.3, 0.8}).topRows(outputs)};
}

/// A kernel's default settings, with whatever it cannot do without.
inline KernelSettings usual_settings(const std::string& name, int outputs) {
  KernelSettings settings{.name = name};
  if (name == "state-space") settings.systems = {oscillator(outputs)};
  return settings;
}

inline Matrix lags_between(double first, double last, Index count) { return Vector::LinSpaced(count, first, last); }

inline double largest(const Matrix& values) { return values.cwiseAbs().maxCoeff<Eigen::PropagateNaN>(); }

inline double relative_error(const Matrix& found, const Matrix& expected) {
  return largest(found - expected) / largest(expected);
}

/// The covariance matrix of all outputs at the points, point by point.
inline Matrix gram_of(const Covariance& covariance, const Matrix& points) {
  const Index count = points.rows(), n = covariance.outputs();
  Matrix gram(count * n, count * n);
  for (Index q = 0; q < count; ++q) {
    const Matrix values = covariance.values(points.rowwise() - points.row(q));
    for (Index p = 0; p < count; ++p) {
      for (Index pair = 0; pair < n * n; ++pair) gram(p * n + pair / n, q * n + pair % n) = values(p, pair);
    }
  }
  return gram;
}

/// Gauss-Legendre nodes and weights on (0, 1).
struct Quadrature {
  explicit Quadrature(Index count) {
    Matrix jacobi = Matrix::Zero(count, count);
    for (Index k = 1; k < count; ++k) jacobi(k, k - 1) = k / std::sqrt(4.0 * k * k - 1);
    const SymmetricEigen eigen = symmetric_eigen(jacobi);
    nodes = (eigen.values.array() + 1) / 2;
    weights = eigen.vectors.row(0).cwiseAbs2();
  }
  Vector nodes, weights;
};

/// The integral of H(t + lag) H(t)^T on one axis, laid out like a row of values. Filters may jump at 0.
inline Matrix autocorrelation_of(const Term& term, int outputs, double lag) {
  static const Quadrature rule(200);
  Matrix sum = Matrix::Zero(outputs, outputs);
  const double reach = term.reach()[0], low = std::min(0.0, -lag), high = std::max(0.0, -lag);
  for (const auto& [from, to] : {std::pair{-reach, low}, std::pair{low, high}, std::pair{high, reach}}) {
    const Vector times = from + (to - from) * rule.nodes.array();
    const Matrix later = term.filters((times.array() + lag).matrix());
    const Matrix now = ((to - from) * rule.weights).asDiagonal() * term.filters(times);
    for (Index j = 0; j < now.cols(); j += outputs)
      sum += now.middleCols(j, outputs).transpose() * later.middleCols(j, outputs);
  }
  return sum.reshaped(1, outputs * outputs);
}

}  // namespace ggpcm
