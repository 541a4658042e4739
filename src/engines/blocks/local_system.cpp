#include "engines/blocks/local_system.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numbers>
#include <utility>

#include "ggpcm/linalg/factor.hpp"

namespace ggpcm {

void LocalSystem::reset(const Process& process, double entries) {
  constexpr double kShareOfNoise = 1e-4;
  process_ = &process;
  const bool worth_a_table = LagTable::pays_for(process.covariance, entries);
  gram_.reset(process.covariance, worth_a_table ? kShareOfNoise * process.noise_variance.minCoeff() : 0);
}

bool LocalSystem::factorise(const Halo& halo, const std::vector<int>& neighbours, const Block& block) {
  halo_ = &halo;
  block_size_ = block.size;
  ids_ = neighbours;
  for (int k = 0; k < block.size; ++k) ids_.push_back(block.row + k);
  const Index n = size();
  if (factor_.size() < n * n) factor_.resize(n * n), weights_.resize(n * n);
  entries_.clear();
  Vector noise(n);
  for (Index k = 0; k < n; ++k) {
    const auto [values, row] = halo[ids_[k]];
    entries_.add(values.x(row), values.output(row));
    noise[k] = process_->noise_variance[values.output(row)] + values.known_noise(row);
  }
  Eigen::Map<Matrix> matrix(factor_.data(), n, n);
  for (const double jitter : kJitters) {
    gram_.fill_lower(entries_, matrix);
    matrix.diagonal() = (matrix.diagonal() + noise) * (1 + jitter);
    jitter_ = std::max(jitter_, jitter);
    if (cholesky_in_place(matrix)) return true;
  }
  jitter_ = HUGE_VAL;
  return false;
}

void LocalSystem::report(const Communicator& comm, Log& log) {
  const double jitter = comm.max(std::exchange(jitter_, 0));
  if (std::isinf(jitter)) throw NumericalError("a block's covariance is not positive definite, even with jitter");
  if (jitter > 0) log.warn(fmt::format("added a jitter of {:g} of the variance to factorise a block", jitter));
}

Vector LocalSystem::whitened() const {
  Vector z(size());
  for (Index k = 0; k < size(); ++k) {
    const auto [values, row] = (*halo_)[ids_[k]];
    z[k] = values.y(row) - process_->trend.at(values.output(row), values.x(row), values.covariate_values(row));
  }
  solve_lower(factor(), z);
  return z;
}

double LocalSystem::log_density(const Vector& z) const {
  return -0.5 *
         (z.tail(block_size_).squaredNorm() + log_determinant(factor().bottomRightCorner(block_size_, block_size_)) +
          static_cast<double>(block_size_) * std::log(2 * std::numbers::pi));
}

Matrix LocalSystem::by_mean(Matrix z) const {
  z.topRows(size() - block_size_).setZero();
  solve_lower_transposed(factor(), z);
  return z;
}

// The derivative in K is that of log p(all) less that of log p(neighbours):
//   G = (alpha alpha^T - alpha_n alpha_n^T - W W^T) / 2,
// where alpha = L^-T z, alpha_n is the same for the neighbours alone, and W is the block's columns of L^-T.
void LocalSystem::add_gradient(const Vector& z, double weight, Likelihood& sum) {
  const Index n = size(), b = block_size_;
  Matrix columns = Matrix::Zero(n, b + 1);
  columns.bottomLeftCorner(b, b).setIdentity();
  columns.col(b).head(n - b) = z.head(n - b);
  solve_lower_transposed(factor(), columns);
  const Vector a = columns.leftCols(b) * z.tail(b), alpha = a + columns.col(b);
  Eigen::Map<Matrix> g(weights_.data(), n, n);
  for (Index j = 0; j < n; ++j) g.col(j).tail(n - j) = (weight / 2 * alpha[j]) * alpha.tail(n - j);
  add_outer_product(-weight / 2, columns, 1, g);
  pull(weight * a, sum);
}

// With M_a = L^-1 K_a L^-T, the information is the sum of M_a M_b over the block's columns, in which the block's own
// rows count half. That is the covariance of p^T M_a q, for normal p and q with those variances.
void LocalSystem::add_score(const Random& random, double weight, Likelihood& sum) {
  const Index n = size(), b = block_size_;
  Matrix sides = random.normals(n, 2);
  sides.col(0).tail(b) /= std::numbers::sqrt2;
  sides.col(1).head(n - b).setZero();
  solve_lower_transposed(factor(), sides);
  const Vector u = sides.col(0) / 2, v = weight * sides.col(1);
  Eigen::Map<Matrix> g(weights_.data(), n, n);
  for (Index j = 0; j < n; ++j) g.col(j).tail(n - j) = u[j] * v.tail(n - j) + v[j] * u.tail(n - j);
  pull(v, sum);
}

void LocalSystem::pull(const Vector& by_mean, Likelihood& sum) {
  const Index n = size();
  const Eigen::Map<const Matrix> g(weights_.data(), n, n);
  gram_.pull_symmetric(entries_, g);

  const TrendBasis& basis = process_->trend.basis;
  for (Index k = 0; k < n; ++k) {
    const auto [values, row] = (*halo_)[ids_[k]];
    sum.by_noise[values.output(row)] += g(k, k);
    for (int r = 0; r < basis.size(); ++r) {
      sum.by_trend(r, values.output(row)) +=
          by_mean[k] * basis.regressor(r, values.x(row), values.covariate_values(row));
    }
  }
}

}  // namespace ggpcm
