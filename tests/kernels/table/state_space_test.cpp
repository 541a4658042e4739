#include <numbers>

#include "cases.hpp"
#include "ggpcm/parallel/errors.hpp"

namespace ggpcm {
namespace {

Covariance covariance_of(const StateSpace& system) {
  return {1, static_cast<int>(system.c.rows()), {make_state_space_term(system)}};
}

Matrix scalar(double value) { return Matrix::Constant(1, 1, value); }

std::vector<Random> generators(int count) {
  std::vector<Random> all;
  all.reserve(count);
  for (int path = 0; path < count; ++path) all.push_back(Random(3).stream(path));
  return all;
}

TEST(SerialStateSpace, ARepeatedPoleGivesTheMaternKernel) {
  const double rate = 7;
  const Covariance covariance = covariance_of({matrix_of(2, {0, 1, -rate * rate, -2 * rate}),
                                               matrix_of(2, {0, 2 * std::pow(rate, 1.5)}), matrix_of(1, {1, 0})});
  const Matrix lags = lags_between(-3, 3, 41);
  const Eigen::ArrayXd x = rate * lags.array().abs();
  EXPECT_LT(largest(covariance.values(lags).array() - (1 + x) * (-x).exp()), 1e-12);
  const Matrix impulse = (lags.array() >= 0).select(2 * std::sqrt(rate) * x * (-x).exp(), 0.0);
  EXPECT_LT(largest(covariance.terms()[0]->filters(lags) - impulse), 1e-12);
}

TEST(SerialStateSpace, AShortExcitationKeepsTheTransferFunctionWithItsFeedThrough) {
  const StateSpace system{scalar(-2), scalar(3), scalar(0.5), scalar(0.4)};
  EXPECT_THROW(static_cast<void>(make_state_space_term(system)), InputError);
  const Complex transfer = 1.5 / Complex(2, 2 * std::numbers::pi * 0.3) + 0.4;
  EXPECT_NEAR(covariance_of(with_coloured_excitation(system, 1e-5)).spectrum(scalar(0.3))(0).real(),
              std::norm(transfer), 1e-8);
}

TEST(SerialStateSpace, LatentForcesAreAStateSpaceSystem) {
  // One force and one second-order output, below, at and above critical damping.
  const auto kernel = make_kernel({.name = "lfm", .latents = 1}, box(1, 1));
  const auto plain = make_kernel({.name = "icm"}, box(1, 1));
  const double rate = plain->at(plain->start()).terms()[0]->inverse_scale()(0);
  const double omega = 1 / (0.007 * std::pow(1 / (3 * 0.007), 0.25));
  for (const double zeta : {0.1, 1.0, 3.0}) {
    Vector parameters = Vector::Zero(4);
    for (int halvings = 0; halvings < 52; ++halvings) {
      parameters[3] +=
          std::ldexp(0.5 * std::exp(soft_clamp(1.5 * parameters[3], -8, 5).value) < zeta ? 4 : -4, -halvings);
    }
    const Covariance expected = covariance_of(with_coloured_excitation(
        {matrix_of(2, {0, omega, -omega, -2 * zeta * omega}), matrix_of(2, {0, 1}), matrix_of(1, {1, 0})}, 1 / rate));
    const Matrix lags = lags_between(-0.3, 0.3, 25);
    EXPECT_LT(relative_error(kernel->at(parameters).values(lags), expected.values(lags) / expected.at_zero()(0)), 1e-6)
        << zeta;
  }
}

TEST(SerialVaryingSystem, AConstantSystemHasTheStationaryCovariance) {
  constexpr int kPaths = 4000;
  const StateSpace system = oscillator(2);
  const Vector times = matrix_of(4, {-0.03, 0.01, 0.01, 0.06});
  Matrix moments = Matrix::Zero(8, 8);
  for (const Matrix& path : VaryingSystem({0, 0.04}, {system, system}).simulate(times, generators(kPaths))) {
    const Vector values = path.reshaped<Eigen::RowMajor>();
    moments += values * values.transpose() / kPaths;
  }
  EXPECT_LT(relative_error(moments, gram_of(covariance_of(system), times)), 4 * std::sqrt(2.0 / kPaths));
}

TEST(SerialVaryingSystem, FollowsTheEquationsOfItsMoments) {
  constexpr int kPaths = 4000, kSteps = 4000;
  const StateSpace first{matrix_of(2, {0, 2, -2, -1}), matrix_of(2, {0, 1}), matrix_of(1, {1, 0})};
  const StateSpace last{matrix_of(2, {0, 1, -9, 0.2}), matrix_of(2, {1, 3}), matrix_of(1, {2, 0.5})};
  // P' = A P + P A^T + B B^T from P(0) = I / 2, and s' = A s from s(0) = B, by Heun's method.
  Matrix p = Matrix::Identity(2, 2) / 2, s = first.b;
  const auto blend = [](const Matrix& from, const Matrix& to, double w) -> Matrix { return (1 - w) * from + w * to; };
  const auto slope = [&](const Matrix& at, double w) -> Matrix {
    const Matrix a = blend(first.a, last.a, w), b = blend(first.b, last.b, w);
    return a * at + at * a.transpose() + b * b.transpose();
  };
  const double h = 2.0 / kSteps;
  for (int n = 0; n < kSteps; ++n) {
    const double w = n * h / 2, next = w + h / 2;
    p += h / 2 * (slope(p, w) + slope(p + h * slope(p, w), next));
    const Matrix change = blend(first.a, last.a, w) * s;
    s += h / 2 * (change + blend(first.a, last.a, next) * (s + h * change));
  }
  const VaryingSystem system({0, 2}, {first, last});
  EXPECT_NEAR(system.impulse_response(0, Vector::Constant(1, 2))(0), (last.c * s)(0), 1e-4);
  double variance = 0;
  for (const Matrix& path : system.simulate(matrix_of(2, {0.7, 2}), generators(kPaths)))
    variance += path(1) * path(1) / kPaths;
  EXPECT_NEAR(variance / (last.c * p * last.c.transpose())(0), 1, 4 * std::sqrt(2.0 / kPaths));
}

TEST(SerialVaryingSystem, RefusesKnotsThatDoNotFit) {
  EXPECT_THROW(VaryingSystem({0}, {oscillator(1), oscillator(1)}), InputError);
  EXPECT_THROW(VaryingSystem({1, 1}, {oscillator(1), oscillator(1)}), InputError);
  EXPECT_THROW(VaryingSystem({0, 1}, {oscillator(1), oscillator(2)}), InputError);
}

}  // namespace
}  // namespace ggpcm
