#include "ggpcm/data/scaling.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "ggpcm/jobs/model_file.hpp"
#include "jobs/folds.hpp"
#include "support/world.hpp"

namespace ggpcm {
namespace {

/// This rank's rows of a series at Unix times, with a huge output and a tiny one.
Table series(const Communicator& comm, Index rows, bool reversed = false) {
  const Range own = comm.share(rows);
  Table table{{.inputs = {{"t"}}, .outputs = {{"huge"}, {"tiny"}}}, RowMatrix(own.size(), 1), RowMatrix(own.size(), 2)};
  for (Index i = 0; i < own.size(); ++i) {
    const auto k = static_cast<double>(reversed ? rows - 1 - own.begin - i : own.begin + i);
    table.inputs(i, 0) = 1.7e9 + 0.001 * k;
    table.outputs.row(i) << 1e200 * (5 + std::sin(k)), 1e-200 * std::cos(k);
  }
  return table;
}

TEST(Scaling, StandardisesAndFindsTheLatticeUnderAHugeOffset) {
  const Communicator comm = testing::world();
  Log log;
  const Table table = series(comm, 101);
  const Scaling scaling = Scaling::from_record(measure_scaling(comm, log, table, {}).to_record());
  Observations data = scaling.observations(comm, table);
  const Layout layout = lay_out(comm, scaling, table.schema, data);
  ASSERT_TRUE(layout.on_lattice());
  EXPECT_EQ(layout.cells(0), 101);
  EXPECT_NEAR(layout.lower[0], -0.5, 1e-5);

  Matrix moments = Matrix::Zero(2, 2);
  for (Index i = 0; i < data.size(); ++i) {
    const int output = data.output(i);
    moments.col(output) += Eigen::Vector2d(data.y(i), data.y(i) * data.y(i)) / 101;
    EXPECT_NEAR(scaling.marginal(output, data.y(i), 0, 0).mean() / table.outputs(i / 2, output), 1, 1e-12);
  }
  comm.sum_in_place(elements(moments));
  EXPECT_LT(moments.row(0).norm(), 1e-8);
  EXPECT_LT((moments.row(1).array() - 1).abs().maxCoeff(), 1e-8);
}

TEST(Scaling, AndFingerprintsIgnoreRowOrderAndRanks) {
  const Communicator comm = testing::world(), alone = testing::alone();
  Log log;
  for (const Index rows : {2, 101}) {
    const Table shared = series(comm, rows), whole = series(alone, rows, true);
    EXPECT_EQ(fingerprint(measure_scaling(comm, log, shared, {}).to_record()),
              fingerprint(measure_scaling(alone, log, whole, {}).to_record()));
    EXPECT_EQ(fingerprint(comm, shared), fingerprint(alone, whole));
    EXPECT_NE(fingerprint(comm, shared), fingerprint(comm, series(comm, rows + 1)));
  }
}

TEST(SerialFolds, AreStaggeredGapsOfEqualLength) {
  const Communicator comm = testing::alone();
  Log log;
  const Table table = series(comm, 120);
  const Scaling scaling = measure_scaling(comm, log, table, {});
  Observations data = scaling.observations(comm, table);
  const Layout layout = lay_out(comm, scaling, table.schema, data);
  const std::vector<int> fold = contiguous_folds(data, layout, 3);
  for (Index i = 0; i < data.size(); ++i) EXPECT_EQ(fold[i], (i / 2 / 10 + data.output(i)) % 3) << i;
}

}  // namespace
}  // namespace ggpcm
