#include "ggpcm/linalg/distributed_matrix.hpp"

#include <gtest/gtest.h>

#include "ggpcm/linalg/random.hpp"
#include "linalg/sweeps.hpp"
#include "support/world.hpp"

namespace ggpcm {
namespace {

/// The parameter is the order of the matrices; with blocks of 4, an order of 3 leaves all ranks but one empty.
class Distributed : public ::testing::TestWithParam<Index> {
 protected:
  [[nodiscard]] DistributedMatrix spread(const Matrix& a) const { return DistributedMatrix::from_replicated(grid, a); }
  static double distance(const DistributedMatrix& a, const Matrix& b) { return (a.to_replicated() - b).norm(); }

  const Communicator comm = testing::world();
  const ProcessGrid grid{comm, 4};
  const Index n = GetParam();
  const Matrix wide = Random(1).normals(n, n + 6);
  const Matrix positive = wide * wide.transpose();
};

TEST(DistributedSize, AShareThatScalapackCannotIndexIsRefused) {
  const Communicator comm = testing::world();
  if (comm.size() == 1) GTEST_SKIP() << "one rank uses LAPACK";
  const ProcessGrid grid{comm, 4};
  EXPECT_THROW(DistributedMatrix(grid, 1'000'000, 1'000'000), InputError);
}

TEST_P(Distributed, MovesToAndFromOneRank) {
  const int last = comm.size() - 1;
  const auto a = DistributedMatrix::from_rank(grid, comm.rank() == last ? wide : Matrix(), last);
  EXPECT_EQ(distance(a, wide), 0);
  EXPECT_EQ(distance(a.transposed(), wide.transpose()), 0);
  EXPECT_EQ(a.to_rank(0).size(), comm.is_root() ? wide.size() : 0);
  const Matrix back = a.to_rank(last);
  EXPECT_TRUE(comm.rank() != last || back == wide);
}

TEST_P(Distributed, FactorsSolvesAndInverts) {
  DistributedMatrix a = spread(positive), b = spread(wide);
  EXPECT_TRUE(cholesky_in_place(a));
  const Matrix factor = cholesky(positive), inverse = inverse_from_cholesky(factor);
  a.clear_above_diagonal();
  EXPECT_LT(distance(a, factor), 1e-11);
  EXPECT_NEAR(log_determinant(a), log_determinant(factor), 1e-11);
  solve_lower(a, b);
  solve_lower_transposed(a, b);
  EXPECT_LT(distance(b, inverse * wide), 1e-11);
  invert_from_cholesky(a);
  EXPECT_LT(distance(a, inverse.triangularView<Eigen::Lower>()), 1e-11);  // the zeros above it stay
  a.mirror_lower();
  EXPECT_LT(distance(a, inverse), 1e-11);
}

TEST_P(Distributed, EveryRankLearnsOfAFailedFactorisation) {
  for (const double amount : {-1e6, std::nan("")}) {
    DistributedMatrix a = spread(positive);
    Vector amounts = Vector::Zero(n);
    amounts[n - 1] = amount;
    a.add_to_diagonal(amounts);
    EXPECT_FALSE(cholesky_in_place(a));
  }
}

TEST_P(Distributed, Multiplies) {
  DistributedMatrix c = spread(positive);
  multiply(2, spread(wide), Op::plain, spread(wide), Op::transposed, 1, c);
  add_outer_product(1, spread(wide.transpose()), Op::transposed, 2, c);
  c.mirror_lower();
  EXPECT_LT(distance(c, 7 * positive), 1e-10);
}

TEST_P(Distributed, FindsEigenvectors) {
  DistributedMatrix a = spread(positive);
  const Vector values = symmetric_eigen_in_place(a);
  const Matrix vectors = a.to_replicated();
  EXPECT_LT((vectors * values.asDiagonal() * vectors.transpose() - positive).norm(), 1e-10);
}

TEST(SerialDistributed, FactorsAndInvertsBeyondTheCache) {
  const Communicator comm = testing::alone();
  const ProcessGrid grid(comm, 128);
  const Matrix root = Random(2).normals(701, 20), positive = root * root.transpose() + Matrix::Identity(701, 701);
  DistributedMatrix a = DistributedMatrix::from_replicated(grid, positive);
  int pauses = 0;
  ASSERT_TRUE(cholesky_in_place(a, [&] { ++pauses; }));
  invert_from_cholesky(a, [&] { ++pauses; });
  EXPECT_GE(pauses, 2);
  Matrix expected = positive;
  expected.triangularView<Eigen::Lower>() = inverse_from_cholesky(cholesky(positive));
  EXPECT_LT((a.local() - expected).norm(), 1e-10);
}

INSTANTIATE_TEST_SUITE_P(Orders, Distributed, ::testing::Values(3, 5, 8, 23));

}  // namespace
}  // namespace ggpcm
