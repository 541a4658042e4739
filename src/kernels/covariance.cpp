#include "ggpcm/kernels/covariance.hpp"

#include <algorithm>
#include <cmath>

#include "ggpcm/linalg/factor.hpp"

namespace ggpcm {
namespace {

/// Calls visit(first row, rows) on batches small enough to stay in the cache while every term works on them.
template <class Visit>
void in_batches(Index rows, Index columns, Visit visit) {
  const Index batch = std::max<Index>(256, 16384 / columns / 64 * 64);
  for (Index first = 0; first < rows; first += batch) visit(first, std::min(batch, rows - first));
}

}  // namespace

void Term::add_pair_values(int pair, int pairs, const ConstMatrixRef& lags, MatrixRef values) const {
  Matrix all = Matrix::Zero(lags.rows(), pairs);
  add_values(lags, all);
  values += all.col(pair);
}

void Term::add_pair_adjoint(int pair, int pairs, const ConstMatrixRef& lags, const ConstMatrixRef& weights,
                            Eigen::Ref<Vector> adjoint) const {
  Matrix all = Matrix::Zero(lags.rows(), pairs);
  all.col(pair) = weights;
  add_adjoint(lags, all, adjoint.head(adjoint.size()));
}

Covariance::Covariance(int axes, int outputs, Terms terms, std::shared_ptr<const Tape> tape, Index parameters)
    : axes_(axes), outputs_(outputs), terms_(std::move(terms)), tape_(std::move(tape)), parameters_(parameters) {
  for (const auto& term : terms_) {
    coefficients_.insert(coefficients_.end(), term->coefficients().begin(), term->coefficients().end());
  }
}

void Covariance::evaluate(const ConstMatrixRef& lags, MatrixRef values) const {
  in_batches(lags.rows(), values.cols(), [&](Index first, Index rows) {
    values.middleRows(first, rows).setZero();
    for (const auto& term : terms_) term->add_values(lags.middleRows(first, rows), values.middleRows(first, rows));
  });
}

void Covariance::evaluate_pair(int pair, const ConstMatrixRef& lags, MatrixRef values) const {
  values.setZero();
  for (const auto& term : terms_) term->add_pair_values(pair, outputs_ * outputs_, lags, values);
}

Matrix Covariance::values(const ConstMatrixRef& lags) const {
  Matrix result(lags.rows(), outputs_ * outputs_);
  evaluate(lags, result);
  return result;
}

Matrix Covariance::at_zero() const {
  return values(Matrix::Zero(1, axes_)).reshaped<Eigen::RowMajor>(outputs_, outputs_);
}

ComplexMatrix Covariance::spectrum(const ConstMatrixRef& frequencies) const {
  ComplexMatrix result = ComplexMatrix::Zero(frequencies.rows(), static_cast<Index>(outputs_) * outputs_);
  for (const auto& term : terms_) term->add_spectrum(frequencies, result);
  return result;
}

Vector Covariance::zero_adjoint() const { return Vector::Zero(std::ssize(coefficients_)); }

void Covariance::add_adjoint(const ConstMatrixRef& lags, const ConstMatrixRef& weights, Vector& adjoint) const {
  in_batches(lags.rows(), weights.cols(), [&](Index first, Index rows) {
    Index offset = 0;
    for (const auto& term : terms_) {
      const Index size = std::ssize(term->coefficients());
      term->add_adjoint(lags.middleRows(first, rows), weights.middleRows(first, rows), adjoint.segment(offset, size));
      offset += size;
    }
  });
}

void Covariance::add_pair_adjoint(int pair, const ConstMatrixRef& lags, const ConstMatrixRef& weights,
                                  Vector& adjoint) const {
  Index offset = 0;
  for (const auto& term : terms_) {
    const Index size = std::ssize(term->coefficients());
    term->add_pair_adjoint(pair, outputs_ * outputs_, lags, weights, adjoint.segment(offset, size));
    offset += size;
  }
}

Vector Covariance::pull_back(const Vector& adjoint) const {
  return tape_ ? tape_->gradient(coefficients_, adjoint, parameters_) : Vector::Zero(parameters_);
}

Matrix Covariance::metric(const Vector& spacing) const {
  // The curvature of the variogram, sum of variance U^T U, in which no term counts as finer than the spacing.
  constexpr double kMaxAnisotropy = 30;
  Matrix curvature = Matrix::Zero(axes_, axes_);
  for (const auto& term : terms_) {
    const Matrix map = term->inverse_scale() * spacing.asDiagonal();
    const double variance = std::abs(Covariance(axes_, outputs_, {term}).at_zero().trace());
    curvature += variance / std::max(1.0, map.squaredNorm()) * map.transpose().lazyProduct(map);
  }
  if (!curvature.allFinite() || !(curvature.trace() > 0)) curvature.setIdentity();
  const SymmetricEigen eigen = symmetric_eigen(curvature);
  const Vector roots =
      (eigen.values / eigen.values.maxCoeff()).cwiseMax(1 / (kMaxAnisotropy * kMaxAnisotropy)).cwiseSqrt();
  const Matrix scaled = eigen.vectors * roots.asDiagonal();
  return scaled.lazyProduct(eigen.vectors.transpose()) * spacing.cwiseInverse().asDiagonal();
}

Vector Covariance::reach() const {
  Vector result = Vector::Zero(axes_);
  for (const auto& term : terms_) result = result.cwiseMax(term->reach());
  return result;
}

bool metrics_resemble(const Matrix& first, const Matrix& second) {
  // The squared stretches that take U to V are the eigenvalues of L^-1 V^T V L^-T, where L L^T = U^T U.
  Matrix relative = second.transpose();
  solve_lower(cholesky(first.transpose() * first), relative);
  const Vector stretches = symmetric_eigen(relative * relative.transpose()).values;
  return stretches.maxCoeff() < 1.3 * 1.3 * stretches.minCoeff();
}

}  // namespace ggpcm
