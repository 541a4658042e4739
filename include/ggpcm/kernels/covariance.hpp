// Conventions, for N outputs:
//   K_ik(r) = cov(f_i(t + r), f_k(t)) = K_ki(-r),    S_ik(nu) = integral K_ik(r) exp(-2 pi i nu.r) dr.
// Lags and frequencies are the rows of a (count x axes) matrix. Values and weights are (count x N^2), with the pair
// (i, k) in column i N + k.
#pragma once

#include <memory>
#include <vector>

#include "ggpcm/kernels/tape.hpp"

namespace ggpcm {

/// One summand of a covariance: a function of the lag and of a list of coefficients.
class Term {
 public:
  virtual ~Term() = default;
  [[nodiscard]] virtual const Reals& coefficients() const = 0;
  virtual void add_values(const ConstMatrixRef& lags, MatrixRef values) const = 0;
  /// The reverse pass: adds the derivative of sum(weights * values) in each coefficient to `adjoint`.
  virtual void add_adjoint(const ConstMatrixRef& lags, const ConstMatrixRef& weights,
                           Eigen::Ref<Vector> adjoint) const = 0;
  /// The same two for one of the `pairs` columns alone. Override them where that is cheaper than all the columns.
  virtual void add_pair_values(int pair, int pairs, const ConstMatrixRef& lags, MatrixRef values) const;
  virtual void add_pair_adjoint(int pair, int pairs, const ConstMatrixRef& lags, const ConstMatrixRef& weights,
                                Eigen::Ref<Vector> adjoint) const;
  virtual void add_spectrum(const ConstMatrixRef& frequencies, ComplexMatrix& spectrum) const = 0;
  /// The filters whose autocorrelation this is, if it has any: count x N M, with H_ij in column j N + i.
  [[nodiscard]] virtual Matrix filters(const ConstMatrixRef& /*points*/) const { return {}; }
  /// An (axes x axes) matrix U such that the term changes appreciably over lags with |U r| about 1.
  [[nodiscard]] virtual Matrix inverse_scale() const = 0;
  /// Per axis, the lag beyond which the term is below about 1e-8 of its peak.
  [[nodiscard]] virtual Vector reach() const = 0;
};
using Terms = std::vector<std::shared_ptr<const Term>>;

/// A stationary matrix-valued covariance: a kernel at fixed parameters. Immutable, and cheap to copy.
class Covariance {
 public:
  /// The terms' coefficients depend on the first `parameters` variables of `tape`, or are constants.
  Covariance(int axes, int outputs, Terms terms, std::shared_ptr<const Tape> tape = nullptr, Index parameters = 0);

  [[nodiscard]] int axes() const { return axes_; }
  [[nodiscard]] int outputs() const { return outputs_; }
  [[nodiscard]] Index parameters() const { return parameters_; }
  [[nodiscard]] const Terms& terms() const { return terms_; }

  void evaluate(const ConstMatrixRef& lags, MatrixRef values) const;
  [[nodiscard]] Matrix values(const ConstMatrixRef& lags) const;
  /// One column of the values.
  void evaluate_pair(int pair, const ConstMatrixRef& lags, MatrixRef values) const;
  /// K(0), outputs x outputs.
  [[nodiscard]] Matrix at_zero() const;
  [[nodiscard]] ComplexMatrix spectrum(const ConstMatrixRef& frequencies) const;

  /// The reverse pass: start from zero_adjoint(), add any number of batches, then pull back once.
  [[nodiscard]] Vector zero_adjoint() const;
  void add_adjoint(const ConstMatrixRef& lags, const ConstMatrixRef& weights, Vector& adjoint) const;
  void add_pair_adjoint(int pair, const ConstMatrixRef& lags, const ConstMatrixRef& weights, Vector& adjoint) const;
  /// The gradient of sum(weights * values) in the kernel's parameters.
  [[nodiscard]] Vector pull_back(const Vector& adjoint) const;

  /// The same values, without the memory that the reverse pass needs.
  [[nodiscard]] Covariance without_gradient() const { return {axes_, outputs_, terms_}; }

  /// A matrix U for neighbour search: among points about `spacing` apart, those near in |U r| are the most correlated.
  [[nodiscard]] Matrix metric(const Vector& spacing) const;
  /// The largest reach of the terms.
  [[nodiscard]] Vector reach() const;

 private:
  int axes_, outputs_;
  Terms terms_;
  std::shared_ptr<const Tape> tape_;
  Index parameters_;
  Reals coefficients_;  // of all the terms in turn
};

/// Whether two metrics would choose much the same neighbours.
[[nodiscard]] bool metrics_resemble(const Matrix& first, const Matrix& second);

}  // namespace ggpcm
