#include "engines/grid/grid_case.hpp"
#include "support/reference_gp.hpp"

namespace ggpcm::testing {
namespace {

/// Of draws at the targets, against the reference, in standard errors.
double moment_error(GridCase& c, const Observations& data, const Process& process, const Targets& targets, int count) {
  const auto engine = make_grid_engine(c.self, c.log, data, c.layout);
  const auto predictor = engine->condition({process});
  Matrix draws(count, targets.size() * data.outputs);
  for (Index n = 0; n < count; ++n) draws.row(n) = predictor->draw(targets, n, Random(1)).reshaped<Eigen::RowMajor>();
  const ReferenceGp::Joint joint = ReferenceGp(data, process).joint(targets);
  return worst_moment_error(draws, joint.mean, joint.covariance);
}

Observations no_data(const GridCase& c) { return c.whole.with_records(RowMatrix(0, c.whole.width())); }

TEST(SerialGridDraws, HaveThePosteriorAndPriorMoments) {
  GridCase c({14});
  const Process process = c.model.at(c.model.parameters(1));
  const RowMatrix points = Vector{{-2, 0, 1, 2, 7, 13, 14, 17, 3, 1, 4, 2}} * kStep;
  EXPECT_LT(moment_error(c, c.whole, process, toy_targets(points, 3), 2000), 4.2);
  EXPECT_LT(moment_error(c, no_data(c), process, toy_targets(points, 1), 2000), 4.2);
  EXPECT_TRUE(c.log.warnings().empty());
}

TEST(SerialGridDraws, TermsThatReachFarPastTheGridAreDrawnCoarsely) {
  GridCase c({150, 9});
  c.model = {.axes = 2, .outputs = 1, .scale = 60 * kStep};
  c.whole.outputs = c.layout.outputs = 1;
  const RowMatrix points = RowMatrix{{0, 0}, {37, 8}, {80, 3}, {149, 1}} * kStep;
  const Process process = c.model.at(c.model.parameters(1));
  EXPECT_LT(moment_error(c, no_data(c), process, toy_targets(points, 1), 600), 3.5);

  // Interpolation must not show in the differences between neighbours, which are tiny.
  const Observations none = no_data(c);
  const auto engine = make_grid_engine(c.self, c.log, none, c.layout);
  const Matrix field = engine->condition({process})->draw({grid_points(c.shape, kStep)}, 0, Random(1)).reshaped(9, 150);
  EXPECT_LT((field.leftCols(148) - 2 * field.middleCols(1, 148) + field.rightCols(148)).cwiseAbs().maxCoeff(), 2e-3);
  EXPECT_TRUE(c.log.warnings().empty());
}

TEST(GridDraws, DoNotDependOnTheRankCount) {
  for (const auto& [shape, scale] :
       {std::pair{GridShape{23}, 0.08}, {{7, 10}, 0.05}, {{40, 3}, 4.0}, {{3, 2, 3}, 0.02}}) {
    GridCase c(shape);
    c.model.scale = scale;
    const Process process = c.model.at(c.model.parameters(1));
    const Targets targets = toy_targets(grid_points(shape, kStep).array() - kStep, 3);
    const auto serial = make_grid_engine(c.self, c.log, c.whole, c.layout);
    const auto parallel = make_grid_engine(c.comm, c.log, c.data, c.layout);
    EXPECT_LT(worst_error(c.comm, parallel->condition({process})->draw(own_part(c.comm, targets), 2, Random(3)),
                          serial->condition({process})->draw(targets, 2, Random(3))),
              1e-5);
  }
}

TEST(GridDraws, AnIndefiniteEmbeddingIsRepairedWithAWarning) {
  GridCase c({20});
  const Bumps bumps{.outputs = 2, .half_width = {0}, .spacing = {1.0}, .map = {10.0}, .real = {1.0, 1.5, 1.5, 1.0}};
  const Process process{Covariance(1, 2, {make_bump_term(bumps)}), Vector::Ones(2), {}};
  const Observations none = no_data(c);
  const auto engine = make_grid_engine(c.comm, c.log, none, c.layout);
  const RowMatrix drawn =
      engine->condition({process})->draw({own_rows(c.comm, grid_points({20}, kStep))}, 0, Random(1));
  EXPECT_LT((drawn.col(0) - drawn.col(1)).norm(), 1e-5);  // the correlation of 1.5 has become 1
  EXPECT_GT(c.comm.sum(drawn.squaredNorm()), 1);
  ASSERT_EQ(c.log.warnings().size(), 1);
  EXPECT_NE(c.log.warnings()[0].find("nearest positive-semidefinite"), std::string::npos);
}

TEST(GridDraws, OffTheLatticeComeFromTheBlocksEngine) {
  GridCase c({20});
  const Process process = c.model.at(c.model.parameters(1));
  const Targets targets = own_part(c.comm, toy_targets(0.3 * Random(1).normals(9), 2));
  const auto engine = make_grid_engine(c.comm, c.log, c.data, c.layout);
  const auto blocks = make_blocks_engine(c.comm, c.log, c.data, c.layout);
  EXPECT_EQ(engine->condition({process})->draw(targets, 0, Random(1)),
            blocks->condition({process})->draw(targets, 0, Random(1)));
  EXPECT_EQ(c.log.warnings().size(), 1);
}

}  // namespace
}  // namespace ggpcm::testing
