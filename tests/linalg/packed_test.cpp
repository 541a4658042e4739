#include "linalg/packed.hpp"

#include <gtest/gtest.h>

#include "ggpcm/linalg/factor.hpp"
#include "ggpcm/linalg/random.hpp"
#include "linalg/pack.hpp"

namespace ggpcm {
namespace {

double lower_error(const PackedMatrix& got, const Matrix& expected) {
  return Matrix((got.view() - expected).triangularView<Eigen::Lower>()).norm() / expected.norm();
}

TEST(SerialPacked, MatchesLapackAtEveryShapeOfTile) {
  PackedMatrix factor, rows, columns, product;  // reused, so that they hold what larger matrices left
  for (const Index n : {650, 1, 2, 7, 8, 9, 67, 16, 23, 32, 41, 5}) {
    SCOPED_TRACE(n);
    const Matrix root = Random(1).normals(n, 9), k = root * root.transpose() + Matrix::Identity(n, n), l = cholesky(k);
    factor.resize(n, n).setConstant(NAN);
    factor.view().triangularView<Eigen::Lower>() = k;
    ASSERT_TRUE(cholesky_in_place(factor));
    EXPECT_LT(lower_error(factor, l), 1e-13);

    Matrix x = Random(2).normals(n, 1 + (5 * n) % 43);
    rows.resize(x.cols(), n) = x.transpose();
    solve_rows(factor, rows);
    solve_lower(l, x);
    EXPECT_LT((rows.view().transpose() - x).norm(), 1e-12 * x.norm());
    solve_rows_transposed(factor, rows);
    solve_lower_transposed(l, x);
    transpose(rows, columns);
    EXPECT_LT((columns.view() - x).norm(), 1e-12 * x.norm());

    set_product(columns, columns, Part::lower, product);
    add_product(columns, columns, Part::lower, product);
    EXPECT_LT(lower_error(product, 2 * x * x.transpose()), 1e-12);
    set_product(rows, rows, Part::whole, product);
    EXPECT_LT((product.view() - x.transpose() * x).norm(), 1e-12 * x.squaredNorm());
    invert_transposed(factor, rows);
    set_square_of_upper(rows, product);
    EXPECT_LT(lower_error(product, inverse_from_cholesky(l)), 1e-11);

    for (const double pivot : {0.0, -1.0, double{NAN}}) {
      factor.set_identity(n)(n / 2, n / 2) = pivot;
      EXPECT_FALSE(cholesky_in_place(factor));
    }
  }
}

TEST(SerialPacked, PowersOfTwoAreAccurate) {
  for (int k = 0; k < 2000; ++k) {
    const Pack x = 0.0617 * lane_numbers() + 1990 * (Random(3).uniform(k) - 0.5), got = powers_of_two<1>({x})[0];
    for (int lane = 0; lane < kPack; ++lane) EXPECT_NEAR(got[lane] / std::exp2(x[lane]), 1, 1e-15);
  }
}

}  // namespace
}  // namespace ggpcm
