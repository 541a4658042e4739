#include "engines/gram.hpp"

#include <gtest/gtest.h>

#include "support/toy_problem.hpp"

namespace ggpcm::testing {
namespace {

/// Checks a symmetric matrix and its reverse pass against one evaluation for each entry.
void check_gram(const Layout& layout, const RowMatrix& points, bool every_output) {
  const ToyModel model{.axes = 2, .outputs = 3};
  const Covariance covariance = model.at(model.parameters(1)).covariance;
  Entries entries(2);
  std::vector<std::pair<Index, int>> list;
  for (Index p = 0; p < points.rows(); ++p) {
    for (int i = 0; i < 3; ++i) {
      if (every_output || i == p % 3) entries.add(&points(p, 0), i), list.emplace_back(p, i);
    }
  }
  const Index n = entries.size();
  const Matrix half = Random(2).normals(n, n), weights = half + half.transpose();
  Matrix expected(n, n), lower = Matrix::Zero(n, n), full(n, n), lags(n, 2);
  Vector adjoint = covariance.zero_adjoint();
  for (Index b = 0; b < n; ++b) {
    Matrix on_lags = Matrix::Zero(n, 9);
    for (Index a = 0; a < n; ++a) {
      lags.row(a) = points.row(list[a].first) - points.row(list[b].first);
      on_lags(a, 3 * list[a].second + list[b].second) = weights(a, b);
    }
    const Matrix values = covariance.values(lags);
    for (Index a = 0; a < n; ++a) expected(a, b) = values(a, 3 * list[a].second + list[b].second);
    covariance.add_adjoint(lags, on_lags, adjoint);
  }
  const Vector gradient = covariance.pull_back(adjoint);

  Gram gram(layout, true);
  gram.reset(covariance);
  gram.fill_lower(entries, lower);
  gram.pull_symmetric(entries, weights);
  EXPECT_LT((Matrix(lower.selfadjointView<Eigen::Lower>()) - expected).norm(), 1e-11);
  EXPECT_LT((gram.take_gradient() - gradient).norm(), 1e-10 * gradient.norm());
  gram.pull(entries, entries, weights);
  gram.fill(entries, entries, full);
  EXPECT_LT((full - expected).norm(), 1e-11);
  EXPECT_LT((gram.take_gradient() - gradient).norm(), 1e-10 * gradient.norm());
}

TEST(SerialGram, MatchesEntryByEntryEvaluation) {
  const RowMatrix points = grid_points({13, 10}, 0.05);
  // The lattice is smaller than the points' box, so that some lags are not remembered.
  Layout layout = grid_layout({6, 10}, 0.05, {2, 3});
  for (const bool every_output : {true, false}) check_gram(layout, points, every_output);
  layout.step.resize(0);
  for (const bool every_output : {true, false}) {
    check_gram(layout, points + 0.01 * Random(3).normals(130, 2), every_output);
  }
}

}  // namespace
}  // namespace ggpcm::testing
