// What the terms with closed forms have in common.
#pragma once

#include <cmath>
#include <span>

#include "ggpcm/kernels/covariance.hpp"
#include "ggpcm/linalg/factor.hpp"

namespace ggpcm {

/// A term that can evaluate any range of pairs of outputs, so that one pair costs less than all.
class PairwiseTerm : public Term {
 public:
  void add_values(const ConstMatrixRef& lags, MatrixRef values) const final { forward(0, lags, values); }
  void add_pair_values(int pair, int /*pairs*/, const ConstMatrixRef& lags, MatrixRef values) const final {
    forward(pair, lags, values);
  }
  void add_adjoint(const ConstMatrixRef& lags, const ConstMatrixRef& weights, Eigen::Ref<Vector> adjoint) const final {
    reverse(0, lags, weights, adjoint);
  }
  void add_pair_adjoint(int pair, int /*pairs*/, const ConstMatrixRef& lags, const ConstMatrixRef& weights,
                        Eigen::Ref<Vector> adjoint) const final {
    reverse(pair, lags, weights, adjoint);
  }

 protected:
  /// Column p of the values or weights belongs to the pair first_pair + p.
  virtual void forward(Index first_pair, const ConstMatrixRef& lags, MatrixRef& values) const = 0;
  virtual void reverse(Index first_pair, const ConstMatrixRef& lags, const ConstMatrixRef& weights,
                       Eigen::Ref<Vector>& adjoint) const = 0;
};

/// The value of a term's linear map of the lags, u = U r, with what spectra and reaches need of its inverse.
struct InputMap {
  /// `map` is U, row by row.
  explicit InputMap(std::span<const Real> map) {
    const auto axes = static_cast<Index>(std::lround(std::sqrt(map.size())));
    forward = values_of(map).reshaped<Eigen::RowMajor>(axes, axes);
    const Matrix factor = cholesky(forward.transpose() * forward);
    inverse = inverse_from_cholesky(factor) * forward.transpose();
    volume = 1 / factor.diagonal().prod();
  }

  [[nodiscard]] Index axes() const { return forward.rows(); }
  /// Per axis, the largest lag with |u| <= radius.
  [[nodiscard]] Vector extent(double radius) const { return radius * inverse.rowwise().norm(); }

  Matrix forward, inverse;
  double volume;  ///< 1 / |det U|
};

/// exp(-x), and exactly 0 where it is negligible, since subnormal numbers slow every later step.
inline Eigen::ArrayXd decay(const Eigen::ArrayXd& x) {
  constexpr double kNegligible = 60;
  const Eigen::ArrayXd value = (-x.min(kNegligible)).exp();
  return (x < kNegligible).select(value, 0.0);
}

}  // namespace ggpcm
