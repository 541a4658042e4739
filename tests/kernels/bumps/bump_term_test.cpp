#include "ggpcm/kernels/bump_term.hpp"

#include <gtest/gtest.h>

#include <numbers>

#include "ggpcm/linalg/quasi_newton.hpp"
#include "ggpcm/linalg/random.hpp"

namespace ggpcm {
namespace {

struct Case {
  std::vector<int> half_width;
  bool carrier;
  bool delayed = false;

  [[nodiscard]] Index axes() const { return std::ssize(half_width); }
  [[nodiscard]] Index taps() const { return lattice_points(half_width) * 6; }  // 2 outputs, 3 latents
  [[nodiscard]] Index size() const { return 2 * taps() + axes() * (axes() + 1) + 2; }
  [[nodiscard]] Index first_delay() const { return size() - axes() - 2; }
  [[nodiscard]] double spacing(Index axis) const { return 1.2 - 0.2 * static_cast<double>(axis); }

  [[nodiscard]] Covariance at(const Vector& parameters) const {
    auto tape = std::make_shared<Tape>();
    const Reals p = tape->variables(parameters);
    Taps filters{2, 3, half_width, {p.begin(), p.begin() + taps()}};
    if (carrier) filters.imaginary.assign(p.begin() + taps(), p.begin() + 2 * taps());
    Bumps bumps = autocorrelate(filters);
    for (Index k = 0; k < axes() * axes(); ++k) {
      bumps.map.push_back((k % (axes() + 1) == 0 ? 1 : 0) + 0.1 * p[2 * taps() + k]);
    }
    for (Index a = 0; a < axes(); ++a) bumps.spacing.push_back(spacing(a));
    if (carrier) bumps.carrier.assign(p.end() - axes(), p.end());
    if (delayed) bumps.delays = {p[first_delay()], p[first_delay() + 1]};
    return {static_cast<int>(axes()), 2, {make_bump_term(bumps)}, tape, size()};
  }

  /// The double sum over taps, straight from the definition.
  [[nodiscard]] double direct(const Vector& p, Vector lag, int i, int k) const {
    if (delayed) lag[0] -= p[first_delay() + i] - p[first_delay() + k];
    const auto tap = [&](int row, int j, Index m) {
      const Index place = row + 2 * (j + 3 * m);
      return Complex(p[place], carrier ? p[taps() + place] : 0);
    };
    const Vector u = lag + 0.1 * p.segment(2 * taps(), axes() * axes()).reshaped<Eigen::RowMajor>(axes(), axes()) * lag;
    Complex sum = 0;
    for (Index m = 0; m < lattice_points(half_width); ++m) {
      for (Index n = 0; n < lattice_points(half_width); ++n) {
        const std::vector<int> first = lattice_point(half_width, m), second = lattice_point(half_width, n);
        double square = 0;
        for (Index a = 0; a < axes(); ++a) square += std::pow(u[a] - spacing(a) * (first[a] - second[a]), 2);
        for (int j = 0; j < 3; ++j) sum += tap(i, j, m) * std::conj(tap(k, j, n)) * std::exp(-square / 2);
      }
    }
    return (sum * std::polar(1.0, carrier ? 2 * std::numbers::pi * p.tail(axes()).dot(lag) : 0)).real();
  }
};

class SerialBumps : public ::testing::TestWithParam<Case> {};

TEST_P(SerialBumps, MatchTheirDefinition) {
  const Case& test = GetParam();
  const Vector p = Random(1).normals(test.size());
  Matrix lags = (test.axes() == 1 ? 15 : 2) * Random(2).normals(19, test.axes());
  lags.row(3) *= 1e6;
  const Matrix values = test.at(p).values(lags);
  for (Index l = 0; l < lags.rows(); ++l) {
    for (int pair = 0; pair < 4; ++pair) {
      EXPECT_NEAR(values(l, pair), test.direct(p, lags.row(l), pair / 2, pair % 2), 1e-10);
    }
  }
  Vector one(lags.rows());
  test.at(p).evaluate_pair(2, lags, one);
  EXPECT_LT((one - values.col(2)).norm(), 1e-12);
}

TEST_P(SerialBumps, PassFiniteDifferences) {
  const Case& test = GetParam();
  const Vector p = Random(3).normals(test.size());
  const Matrix lags = 2 * Random(4).normals(37, test.axes()), weights = Random(5).normals(37, 4);
  const Covariance covariance = test.at(p);
  Vector adjoint = covariance.zero_adjoint(), by_pairs = adjoint;
  covariance.add_adjoint(lags, weights, adjoint);
  const auto value = [&](const Vector& x) { return test.at(x).values(lags).cwiseProduct(weights).sum(); };
  EXPECT_LT(gradient_error(value, p, covariance.pull_back(adjoint), 1e-6), 1e-7);
  for (int pair = 0; pair < 4; ++pair) covariance.add_pair_adjoint(pair, lags, weights.col(pair), by_pairs);
  EXPECT_LT((by_pairs - adjoint).norm(), 1e-12 * adjoint.norm());
}

INSTANTIATE_TEST_SUITE_P(Serial, SerialBumps,
                         ::testing::Values(Case{{0}, false}, Case{{10}, true}, Case{{0, 0}, true}, Case{{2, 1}, false},
                                           Case{{0, 2}, true}, Case{{1, 1, 1}, true}, Case{{0, 0, 0, 1}, false},
                                           Case{{1, 2, 1, 1}, false}, Case{{0}, false, true}, Case{{3}, true, true},
                                           Case{{1, 1}, true, true}));

TEST(SerialDelayedBumps, HaveTheSpectrumAndReachOfTheirValues) {
  const Case test{{3}, true, true};
  const Covariance covariance = test.at(Random(6).normals(test.size()));
  const Vector lags = Vector::LinSpaced(1601, -40, 40), frequency = Vector::Constant(1, 0.6);
  const Eigen::VectorXcd waves = (Complex(0, -2 * std::numbers::pi * frequency[0]) * lags).array().exp();
  const ComplexMatrix transform = 0.05 * waves.transpose() * covariance.values(lags);
  EXPECT_LT((covariance.spectrum(frequency) - transform).norm(), 1e-9 * transform.norm());
  EXPECT_LT(covariance.values(covariance.reach()).norm(), 1e-7 * covariance.at_zero().norm());
}

TEST(SerialTape, DifferentiatesEveryFunction) {
  const auto function = [](const Reals& x) {
    return soft_clamp(x[0] * x[1], -1, 2) + sin(x[0]) / sqrt(exp(x[1])) - log(x[2]) * cos(-x[2]) + tanh(x[1] - 3);
  };
  const Vector x = Vector::LinSpaced(3, 0.7, 2.1);
  Tape tape;
  const Reals result = {function(tape.variables(x))};
  const auto value = [&](const Vector& at) { return function(Reals(at.begin(), at.end())).value; };
  EXPECT_LT(gradient_error(value, x, tape.gradient(result, Vector::Ones(1), 3)), 1e-8);
  EXPECT_NEAR(soft_clamp(1e3, -1, 2).value, 2, 1e-9);
  EXPECT_NEAR(soft_clamp(-1e3, -1, 2).value, -1, 1e-9);
}

}  // namespace
}  // namespace ggpcm
