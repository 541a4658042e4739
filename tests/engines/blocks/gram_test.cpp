#include "engines/gram.hpp"

#include <gtest/gtest.h>

#include "ggpcm/kernels/kernel.hpp"
#include "support/toy_problem.hpp"

namespace ggpcm::testing {
namespace {

/// Checks a symmetric matrix and its reverse pass against one evaluation for each entry.
void check_gram(const Covariance& covariance, const Layout& layout, const RowMatrix& points, bool every_output) {
  const int axes = covariance.axes(), outputs = covariance.outputs();
  Entries entries(axes);
  std::vector<std::pair<Index, int>> list;
  for (Index p = 0; p < points.rows(); ++p) {
    for (int i = 0; i < outputs; ++i) {
      if (every_output || i == p % outputs) entries.add(&points(p, 0), i), list.emplace_back(p, i);
    }
  }
  const Index n = entries.size();
  const Matrix half = Random(2).normals(n, n), weights = half + half.transpose();
  Matrix expected(n, n), lower = Matrix::Zero(n, n), full(n, n), lags(n, axes);
  Vector adjoint = covariance.zero_adjoint();
  for (Index b = 0; b < n; ++b) {
    Matrix on_lags = Matrix::Zero(n, Index{outputs} * outputs);
    for (Index a = 0; a < n; ++a) {
      lags.row(a) = points.row(list[a].first) - points.row(list[b].first);
      on_lags(a, outputs * list[a].second + list[b].second) = weights(a, b);
    }
    const Matrix values = covariance.values(lags);
    for (Index a = 0; a < n; ++a) expected(a, b) = values(a, outputs * list[a].second + list[b].second);
    covariance.add_adjoint(lags, on_lags, adjoint);
  }
  const Vector gradient = covariance.pull_back(adjoint);

  Gram gram(layout, true);
  for (const Gram::Use use : {Gram::Use::values, Gram::Use::gradient, Gram::Use::scores}) {
    gram.reset(covariance, use);
    gram.fill_lower(entries, lower);
    EXPECT_LT((Matrix(lower.selfadjointView<Eigen::Lower>()) - expected).norm(), 1e-13 * expected.norm());
    for (int repeat = 0; repeat < 2; ++repeat) {
      gram.pull_symmetric(entries, weights);
      EXPECT_LT((gram.take_gradient() - gradient).norm(), 1e-10 * gradient.norm());
    }
    gram.pull(entries, entries, weights);
    gram.fill(entries, entries, full);
    EXPECT_LT((full - expected).norm(), 1e-13 * expected.norm());
    EXPECT_LT((gram.take_gradient() - gradient).norm(), 1e-10 * gradient.norm());
  }
}

TEST(SerialGram, MatchesEntryByEntryEvaluation) {
  const ToyModel model{.axes = 2, .outputs = 3};
  const Covariance covariance = model.at(model.parameters(1)).covariance;
  const RowMatrix points = grid_points({13, 10}, 0.05);
  // The lattice is smaller than the points' box, so that some lags are not remembered.
  Layout layout = grid_layout({6, 10}, 0.05, {2, 3});
  for (const bool every_output : {true, false}) check_gram(covariance, layout, points, every_output);
  layout.step.resize(0);
  for (const bool every_output : {true, false}) {
    check_gram(covariance, layout, points + 0.01 * Random(3).normals(130, 2), every_output);
  }
}

TEST(SerialGram, MatchesItForGaussianTermsOnAnyAxes) {
  for (const int axes : {1, 2, 3, 4}) {
    for (const int outputs : {1, 3, 10}) {
      SCOPED_TRACE(std::to_string(axes) + " axes, outputs " + std::to_string(outputs));
      Layout layout = grid_layout(std::vector<Index>(axes, 51), 0.02, {axes, outputs});
      layout.step.resize(0);
      const auto kernel = make_kernel({}, layout);
      const Covariance covariance = kernel->at(kernel->start() + Random(1).normals(kernel->size()), Detail::centre);
      GaussianTerms gaussians;
      gaussians.reset(covariance);
      EXPECT_EQ(gaussians.size(), std::ssize(covariance.terms()));
      const RowMatrix points = 0.1 * Random(2).normals(outputs == 10 ? 5 : 21, axes);
      for (const bool every_output : {true, false}) check_gram(covariance, layout, points, every_output);
    }
  }
}

TEST(SerialGram, TakesNoTermThatIsGaussianOnlyInItsValues) {
  const auto taken = [](const Covariance& covariance) {
    GaussianTerms gaussians;
    gaussians.reset(covariance);
    return gaussians.size();
  };
  Bumps bumps{.outputs = 2, .half_width = {0}, .map = {3}, .real = {1, 0.5, 0.5, 1}};
  EXPECT_EQ(taken({1, 2, {make_bump_term(bumps)}}), 1);
  bumps.delays = {0, 0};
  EXPECT_EQ(taken({1, 2, {make_bump_term(bumps)}}), 0);
  EXPECT_EQ(taken({1, 1, {make_bump_term({.half_width = {1}, .map = {3}, .real = {0, 1, 0}})}}), 0);
}

}  // namespace
}  // namespace ggpcm::testing
