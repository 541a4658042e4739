#include "ggpcm/data/layout.hpp"

#include <gtest/gtest.h>

#include "ggpcm/data/sort.hpp"
#include "support/toy_problem.hpp"
#include "support/world.hpp"

namespace ggpcm::testing {
namespace {

Layout layout_of(const Communicator& comm, const RowMatrix& points) {
  return measure_layout(comm, own_part(comm, toy_values(points, 2, 1, [](Index p, int, int) { return p % 7 != 3; })));
}

TEST(Layout, FindsALatticeWithGapsAndRoundedCoordinates) {
  RowMatrix points = grid_points({600, 3}, 1.0 / 599);
  points.col(1) *= 100;
  points = (points.array() * 1e6).rint() / 1e6;
  const Layout layout = Layout::from_record(layout_of(world(), points).to_record());
  ASSERT_TRUE(layout.on_lattice());
  EXPECT_EQ(layout.cells(0), 600);
  EXPECT_EQ(layout.cells(1), 3);
  EXPECT_NEAR(layout.spacing[1], 100.0 / 599, 1e-5);
  EXPECT_TRUE(layout.snap(points));
  EXPECT_NEAR(points(900, 0), 300.0 / 599, 1e-14);
  points(0, 0) += 0.3 / 599;
  EXPECT_FALSE(layout.snap(points));
}

TEST(Layout, NeverCallsAnUnevenAxisEven) {
  RowMatrix points = grid_points({40, 5}, 0.025);
  points.col(0) += 0.01 * points.col(0).cwiseAbs2();
  EXPECT_FALSE(layout_of(world(), points).on_lattice());
}

TEST(Layout, DoesNotDependOnTheRankCount) {
  const RowMatrix points = Random(1).normals(900, 3) / 6;
  const Layout shared = layout_of(world(), points), serial = layout_of(alone(), points);
  EXPECT_FALSE(shared.on_lattice());
  EXPECT_EQ(shared.to_record().matrices, serial.to_record().matrices);
  EXPECT_LT(shared.finest[0], shared.spacing[0]);
}

TEST(Sort, OrdersRowsByKeyThenByValueAcrossRanks) {
  const Communicator comm = world();
  for (const Index count : {0, 1, 5000}) {
    const RowMatrix whole = Random(2).normals(count, 2);
    const auto key = [](const double* row) { return SortKey(row[1] > 0 ? 0 : 1, 0); };
    const RowMatrix own = sort_rows(comm, own_rows(comm, whole), key), sorted = all_gather_rows(comm, own);
    ASSERT_EQ(sorted.rows(), count);
    EXPECT_NEAR(sorted.sum(), whole.sum(), 1e-9);
    EXPECT_LE(own.rows(), 1 + 1.1 * count / comm.size());
    for (Index i = 1; i < count; ++i) {
      ASSERT_LT(std::pair(key(&sorted(i - 1, 0)), sorted(i - 1, 0)), std::pair(key(&sorted(i, 0)), sorted(i, 0)));
    }
  }
}

}  // namespace
}  // namespace ggpcm::testing
