#include "inference/mean_field/direct.hpp"

#include <cmath>
#include <numbers>

#include "ggpcm/linalg/factor.hpp"

namespace ggpcm::mean_field {
namespace {

using Eigen::ArrayXd;
using std::numbers::pi;

/// exp(sum over axes a of exponent(a, left(i, a), right(j, a))), for the rows i and j.
template <class Exponent>
Matrix exponential(const Matrix& left, const Matrix& right, const Exponent& exponent) {
  Matrix sum = Matrix::Zero(left.rows(), right.rows());
  for (Index a = 0; a < left.cols(); ++a) {
    for (Index j = 0; j < right.rows(); ++j) {
      for (Index i = 0; i < left.rows(); ++i) sum(i, j) += exponent(a, left(i, a), right(j, a));
    }
  }
  return sum.array().max(-200).exp();  // subnormal numbers would make it unfairly slow
}

double square(double x) { return x * x; }

Matrix block_diagonal(const Matrix& block, Index copies) {
  Matrix whole = Matrix::Zero(block.rows() * copies, block.rows() * copies);
  for (Index k = 0; k < whole.rows(); k += block.rows()) whole.block(k, k, block.rows(), block.rows()) = block;
  return whole;
}

double divergence(const Vector& mean, const Matrix& covariance, const Matrix& prior) {
  const Matrix factor = cholesky(prior), inverse = inverse_from_cholesky(factor);
  return (inverse.cwiseProduct(covariance).sum() + mean.dot(inverse * mean) - static_cast<double>(mean.size()) +
          log_determinant(factor) - log_determinant(cholesky(covariance))) /
         2;
}

}  // namespace

Matrix DirectModel::filter_prior() const {
  return s2 * exponential(filter_points, filter_points, [&](Index a, double s, double t) {
           return -alpha[a] * (s * s + t * t) - gamma[a] * square(s - t);
         });
}

Matrix DirectModel::excitation_prior() const {
  return (pi / (2 * omega.array())).sqrt().prod() *
         exponential(excitation_points, excitation_points,
                     [&](Index a, double z, double w) { return -omega[a] * square(z - w) / 2; });
}

DirectEvaluator::DirectEvaluator(DirectModel model)
    : model_(std::move(model)), b_(model_.alpha + model_.gamma), rho_(model_.gamma.array() / b_) {
  const Vector rate = model_.alpha.array() * (model_.alpha + 2 * model_.gamma).array() / b_;
  heights_ = model_.s2 * (-model_.filter_points.cwiseAbs2() * rate).array().exp();
  const Matrix kh_inverse = inverse_from_cholesky(cholesky(model_.filter_prior()));
  for (std::size_t pair = 0; pair < model_.filter_mean.size(); ++pair) {
    a_.emplace_back(kh_inverse * model_.filter_mean[pair]);
    shrink_.emplace_back(kh_inverse * model_.filter_covariance[pair] * kh_inverse - kh_inverse);
  }
  const Matrix kx_inverse = block_diagonal(inverse_from_cholesky(cholesky(model_.excitation_prior())), model_.latents);
  g_ = kx_inverse * model_.excitation_mean;
  mx_ = g_ * g_.transpose() + kx_inverse * model_.excitation_covariance * kx_inverse - kx_inverse;
}

Matrix DirectEvaluator::integral_l(const Vector& t) const {
  const ArrayXd total = b_ + model_.omega.array(), c = b_ * model_.omega.array() / total;
  return (pi / total).sqrt().prod() * heights_.asDiagonal() *
         exponential(model_.filter_points, model_.excitation_points,
                     [&](Index a, double tap, double z) { return -c[a] * square(t[a] - z - rho_[a] * tap); });
}

double DirectEvaluator::integral_1(const Vector& lag) const {
  return model_.s2 * (pi / (2 * model_.alpha.array())).sqrt().prod() *
         std::exp(-(model_.alpha + 2 * model_.gamma).dot(lag.cwiseAbs2()) / 2);
}

Matrix DirectEvaluator::integral_2(const Vector& t1, const Vector& t2) const {
  const ArrayXd alpha = model_.alpha, gamma = model_.gamma, omega = model_.omega;
  const ArrayXd p = alpha * omega / (alpha + omega), q = (alpha + 2 * gamma) * omega / (alpha + 2 * gamma + omega);
  return model_.s2 * (pi / ((b_ + omega).square() - gamma.square()).sqrt()).prod() *
         exponential(model_.excitation_points, model_.excitation_points, [&](Index a, double z, double w) {
           const double u = t1[a] - z, v = t2[a] - w;
           return -(p[a] * square(u + v) + q[a] * square(u - v)) / 2;
         });
}

Matrix DirectEvaluator::integral_3(const Vector& lag) const {
  return (pi / (2 * b_)).sqrt().prod() * heights_.asDiagonal() *
         exponential(model_.filter_points, model_.filter_points,
                     [&](Index a, double s, double t) { return -b_[a] * square(lag[a] - rho_[a] * (s - t)) / 2; }) *
         heights_.asDiagonal();
}

Vector DirectEvaluator::mean(const Vector& t) const {
  const Matrix il = integral_l(t);
  Vector mean = Vector::Zero(model_.outputs);
  for (Index j = 0; j < model_.latents; ++j) {
    const Vector response = il * g_.segment(j * il.cols(), il.cols());
    for (Index i = 0; i < model_.outputs; ++i) mean[i] += a_[i * model_.latents + j].dot(response);
  }
  return mean;
}

Matrix DirectEvaluator::second_moment(const Vector& t1, const Vector& t2) const {
  const Matrix left = integral_l(t1), right = integral_l(t2), i2 = integral_2(t1, t2), i3 = integral_3(t1 - t2);
  const Index size = left.cols(), latents = model_.latents;
  Matrix moment = Matrix::Zero(model_.outputs, model_.outputs);
  for (Index j = 0; j < latents; ++j) {
    for (Index l = 0; l < latents; ++l) {
      const auto mx = mx_.block(j * size, l * size, size, size);
      Matrix inner = left * mx * right.transpose();
      if (j == l) {
        inner += i3;
        moment.diagonal().array() += integral_1(t1 - t2) + mx.cwiseProduct(i2).sum();
      }
      for (Index i = 0; i < model_.outputs; ++i) {
        if (j == l) moment(i, i) += shrink_[i * latents + j].cwiseProduct(inner).sum();
        for (Index k = 0; k < model_.outputs; ++k) moment(i, k) += a_[i * latents + j].dot(inner * a_[k * latents + l]);
      }
    }
  }
  return moment;
}

double DirectEvaluator::expected_log_likelihood(const Matrix& points, const Matrix& y,
                                                const Matrix& noise_variance) const {
  double sum = 0;
  for (Index n = 0; n < points.rows(); ++n) {
    const Vector t = points.row(n), first = mean(t), second = second_moment(t, t).diagonal();
    for (Index i = 0; i < y.cols(); ++i) {
      if (std::isnan(y(n, i))) continue;
      const double noise = noise_variance(n, i);
      sum -= (std::log(2 * pi * noise) + (square(y(n, i)) - 2 * y(n, i) * first[i] + second[i]) / noise) / 2;
    }
  }
  return sum;
}

double DirectEvaluator::kl_filters() const {
  const Matrix prior = model_.filter_prior();
  double sum = 0;
  for (std::size_t pair = 0; pair < a_.size(); ++pair) {
    sum += divergence(model_.filter_mean[pair], model_.filter_covariance[pair], prior);
  }
  return sum;
}

double DirectEvaluator::kl_excitations() const {
  return divergence(model_.excitation_mean, model_.excitation_covariance,
                    block_diagonal(model_.excitation_prior(), model_.latents));
}

}  // namespace ggpcm::mean_field
