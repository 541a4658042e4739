#include "engines/lag_table.hpp"

#include <gtest/gtest.h>

#include "ggpcm/kernels/kernel.hpp"
#include "ggpcm/parallel/profile.hpp"
#include "support/toy_problem.hpp"

namespace ggpcm::testing {
namespace {

constexpr Index kLags = 1003;

Layout square_layout(int axes, int outputs) {
  return grid_layout(std::vector<Index>(axes, 101), 0.01, {axes, outputs});
}

/// From a hundredth of the spacing to the whole extent, and zero.
Matrix lags_of_all_sizes(int axes) {
  Matrix lags = Random(1).normals(kLags, axes);
  for (Index i = 0; i < kLags; ++i) lags.row(i) *= i == 0 ? 0 : std::pow(1e-4, Random(2).uniform(i));
  return lags;
}

/// Checks values and gradients against the covariance's own, and returns the share of lags that were interpolated.
double check_table(const Kernel& kernel, const Matrix& lags, double tolerance) {
  const Covariance covariance = kernel.at(kernel.start() + 0.5 * Random(3).normals(kernel.size()));
  const Matrix expected = covariance.values(lags), weights = Random(4).normals(lags.rows(), expected.cols());
  Vector exact = covariance.zero_adjoint(), whole = exact, by_pairs = exact;
  covariance.add_adjoint(lags, weights, exact);
  const Vector gradient = covariance.pull_back(exact);
  EXPECT_TRUE(std::isfinite(gradient.norm()));

  LagTable table(process_counters());
  table.reset(covariance, Vector::Constant(lags.cols(), 0.01), tolerance);
  Matrix values(expected.rows(), expected.cols()), columns = values;
  reset_counters();
  table.evaluate(lags, values);
  const double interpolated = 1 - counter("table.exact_lags") / static_cast<double>(lags.rows());
  table.add_adjoint(lags, weights, whole);
  table.flush(whole);
  for (int pair = 0; pair < values.cols(); ++pair) {
    table.evaluate_pair(pair, lags, columns.col(pair));
    table.add_pair_adjoint(pair, lags, weights.col(pair), by_pairs);
  }
  table.flush(by_pairs);
  for (const Matrix& got : {values, columns}) {
    EXPECT_LE((got - expected).cwiseAbs().maxCoeff<Eigen::PropagateNaN>(), tolerance);
  }
  for (const Vector& got : {whole, by_pairs}) {
    EXPECT_LT((covariance.pull_back(got) - gradient).norm(), 100 * tolerance * gradient.norm());
  }
  return interpolated;
}

TEST(SerialLagTable, MeetsItsToleranceForEveryKernel) {
  for (const KernelEntry& entry : kernel_table()) {
    if (entry.name == "state-space") continue;  // it has no parameters
    for (int axes = 1; axes <= std::min(2, entry.max_axes); ++axes) {
      for (int outputs = 1; outputs <= (entry.max_outputs == 1 ? 1 : 2); ++outputs) {
        SCOPED_TRACE(entry.name + ", axes " + std::to_string(axes) + ", outputs " + std::to_string(outputs));
        const auto kernel = make_kernel({.name = entry.name}, square_layout(axes, outputs));
        const double interpolated = check_table(*kernel, lags_of_all_sizes(axes), 1e-6);
        EXPECT_GT(interpolated, entry.name == "ggpcm" ? 0.99 : (axes == 1 ? 0.5 : 0.4));
        check_table(*kernel, lags_of_all_sizes(axes), 1e-10);
      }
    }
  }
}

TEST(SerialLagTable, MissesNeitherFastCarriersNorNarrowDelayedPeaks) {
  const SpectralLine line{Vector::Constant(1, 400), Vector::Constant(1, 0.5)};
  const Layout layout = square_layout(1, 2);
  check_table(*make_kernel({}, layout, {line}), lags_of_all_sizes(1), 1e-7);
  const Bumps narrow{.outputs = 2, .half_width = {0}, .map = {1e6}, .real = {1, 0.5, 0.5, 1}, .delays = {0, 0.4}};
  const Covariance covariance(1, 2, {make_bump_term(narrow)});
  const Matrix lags = Vector::LinSpaced(kLags, 0.4 - 1e-5, 0.4 + 1e-5), expected = covariance.values(lags);
  ASSERT_GT(expected.maxCoeff(), 1e-3);
  LagTable table(process_counters());
  table.reset(covariance, layout.spacing, 1e-7);
  Matrix values(kLags, 4);
  table.evaluate(lags, values);
  EXPECT_LT((values - expected).cwiseAbs().maxCoeff(), 1e-7);
}

TEST(SerialLagTable, MissesNoFastPartOfAStiffSystem) {
  const StateSpace system{Eigen::Vector2d(-1, -1e6).asDiagonal(), Eigen::Vector2d(1, 1e3).asDiagonal(),
                          Matrix::Ones(1, 2)};
  const auto kernel = make_kernel({.name = "state-space", .systems = {system}}, square_layout(1, 1));
  const Covariance covariance = kernel->at(kernel->start());
  const Matrix lags = lags_of_all_sizes(1);
  LagTable table(process_counters());
  table.reset(covariance, Vector::Constant(1, 0.01), 1e-7);
  Matrix values(kLags, 1);
  table.evaluate(lags, values);
  EXPECT_LT((values - covariance.values(lags)).cwiseAbs().maxCoeff(), 1e-7);
}

TEST(SerialLagTable, TakesAbsurdlyLongLags) {
  for (const int axes : {1, 2}) {
    Matrix lags = lags_of_all_sizes(axes);
    lags.topRows(4).col(0) << 1e10, -1e20, 1e100, -1e100;
    check_table(*make_kernel({}, square_layout(axes, 1)), lags, 1e-6);
  }
}

}  // namespace
}  // namespace ggpcm::testing
