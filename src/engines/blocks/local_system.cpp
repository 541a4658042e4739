#include "engines/blocks/local_system.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numbers>
#include <utility>

#include "ggpcm/linalg/factor.hpp"

namespace ggpcm {

LagTable* table_for(const Process& process, const Layout& layout, double entries, LagTable& table) {
  constexpr double kShareOfNoise = 1e-4;
  const double tolerance = kShareOfNoise * process.noise_variance.minCoeff();
  if (!(tolerance > 0) || !LagTable::pays_for(process.covariance, entries)) return nullptr;
  table.reset(process.covariance, layout.spacing, tolerance);
  return &table;
}

void LocalSystem::reset(const Process& process, Gram::Use use, LagTable* table) {
  process_ = &process;
  gram_.reset(process.covariance, use, table);
}

void LocalSystem::clear() {
  entries_.clear();
  noise_.clear();
}

void LocalSystem::add(const double* x, int output, double known_noise) {
  entries_.add(x, output);
  noise_.push_back(process_->noise_variance[output] + known_noise);
}

bool LocalSystem::factorise(Index block_size) {
  block_size_ = block_size;
  has_weights_ = false;
  for (const double jitter : kJitters) {
    auto matrix = factor_.resize(size(), size());
    gram_.fill_lower(entries_, matrix);
    matrix.diagonal() = (matrix.diagonal() + Vector::Map(noise_.data(), size())) * (1 + jitter);
    jitter_ = std::max(jitter_, jitter);
    if (cholesky_in_place(factor_)) return true;
  }
  jitter_ = HUGE_VAL;
  return false;
}

void LocalSystem::report(const Communicator& comm, Log& log) {
  const double jitter = comm.max(std::exchange(jitter_, 0));
  if (std::isinf(jitter)) throw NumericalError("a block's covariance is not positive definite, even with jitter");
  if (jitter > 0) log.warn(fmt::format("added a jitter of {:g} of the variance to factorise a block", jitter));
}

double LocalSystem::log_density(const PackedMatrix& z, const PackedMatrix& given) const {
  const double normaliser = log_determinant(factor_.view().bottomRightCorner(block_size_, block_size_)) +
                            static_cast<double>(block_size_) * std::log(2 * std::numbers::pi);
  double misfit = z.view().rightCols(block_size_).squaredNorm();
  if (&given != &z) {
    const auto all = z.view().leftCols(neighbours()), alone = given.view().leftCols(neighbours());
    misfit += (all - alone).cwiseProduct(all + alone).sum();
  }
  return -0.5 * (misfit + static_cast<double>(z.rows()) * normaliser);
}

// The derivative in K is that of log p(all) less that of log p(neighbours):
//   G = ((a + c) (a + c)^T - c c^T - W W^T) / 2,
// where c = L^-T [given, 0], a + c = L^-T z, and W is the block's columns of L^-T.
void LocalSystem::add_weights(const PackedMatrix& z, const PackedMatrix& given, double weight) {
  const Index n = size(), b = block_size_, rows = z.rows();
  auto sides = sides_.set_zero(2 * rows + b, n);
  sides.block(rows, 0, rows, n - b) = given.view().leftCols(n - b);
  sides.topRows(rows) = z.view() - sides.middleRows(rows, rows);
  sides.bottomRightCorner(b, b).diagonal().setOnes();
  solve_rows_transposed(factor_, sides_);

  transpose(sides_, left_);
  const auto left = left_.view();
  auto right = right_.resize(n, left.cols());
  right.leftCols(rows) = weight / 2 * (left.leftCols(rows) + left.middleCols(rows, rows));
  right.middleCols(rows, rows) = weight / 2 * left.leftCols(rows);
  right.rightCols(b) = -weight / 2 * static_cast<double>(rows) * left.rightCols(b);
  std::exchange(has_weights_, true) ? add_product(left_, right_, Part::lower, weights_)
                                    : set_product(left_, right_, Part::lower, weights_);
}

// With M_a = L^-1 K_a L^-T, the information is the sum of M_a M_b over the block's columns, in which the block's own
// rows count half. That is the covariance of p^T M_a q, for independent p and q with those variances. Of all such
// numbers, signs add the least noise.
void LocalSystem::draw_scores(const Random& random, Index count) {
  auto sides = sides_.resize(2 * count, size());
  std::uint64_t bits = 0, used = 0;
  for (Index k = 0; k < size(); ++k) {
    const bool in_block = k >= neighbours();
    const double q = in_block ? 1 : 0, p = in_block ? 1 / std::numbers::sqrt2 : 1;
    for (Index row = 0; row < 2 * count; ++row, ++used, bits >>= 1U) {
      if (used % 64 == 0) bits = random.bits(used);
      sides(row, k) = (row < count ? q : p) * (2 * static_cast<double>(bits & 1U) - 1);
    }
  }
  solve_rows_transposed(factor_, sides_);
}

void LocalSystem::set_weights_of_score(Index score) {
  const auto sides = sides_.view();
  auto left = left_.resize(size(), 2), right = right_.resize(size(), 2);
  left.col(0) = right.col(1) = sides.row(score);
  left.col(1) = right.col(0) = sides.row(sides.rows() / 2 + score) / 2;
  set_product(left_, right_, Part::lower, weights_);
}

void LocalSystem::pull(Likelihood& sum) {
  gram_.pull_symmetric(entries_, weights_.view());
  for (Index k = 0; k < size(); ++k) sum.by_noise[entries_.output(k)] += weights_(k, k);
}

}  // namespace ggpcm
