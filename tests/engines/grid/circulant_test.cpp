#include "ggpcm/engines/circulant.hpp"

#include <gtest/gtest.h>

#include "ggpcm/linalg/factor.hpp"
#include "support/toy_problem.hpp"
#include "support/world.hpp"

namespace ggpcm::testing {
namespace {

constexpr double kSpacing = 0.25;

/// The matrix entry by entry, from its definition.
Matrix dense_circulant(const GridShape& shape, const Process& process) {
  const RowMatrix cells = grid_points(shape, 1);
  const Index axes = cells.cols(), outputs = process.covariance.outputs();
  Matrix result(cells.rows() * outputs, cells.rows() * outputs), lags(1 << axes, axes);
  for (Index a = 0; a < cells.rows(); ++a) {
    for (Index b = 0; b < cells.rows(); ++b) {
      for (Index i = 0; i < lags.size(); ++i) {  // each row takes its own side of every lag n / 2
        const Index side = i / axes, axis = i % axes;
        const double lag = std::remainder(cells(a, axis) - cells(b, axis), shape[axis]);
        lags(side, axis) = kSpacing * (2 * std::abs(lag) == shape[axis] && (side >> axis & 1) != 0 ? -lag : lag);
      }
      const Vector mean = process.covariance.values(lags).colwise().mean();
      result.block(a * outputs, b * outputs, outputs, outputs) = mean.reshaped(outputs, outputs).transpose();
    }
  }
  result.diagonal() += process.noise_variance.replicate(cells.rows(), 1);
  return result;
}

class Circulant : public ::testing::TestWithParam<GridShape> {};

TEST_P(Circulant, BothAlgorithmsMatchTheDenseMatrix) {
  const Communicator comm = world();
  const int axes = static_cast<int>(GetParam().size()), outputs = axes == 1 ? 3 : 2;
  const ToyModel model{.axes = axes, .outputs = outputs, .scale = 0.2, .noise = 3};
  const Process process = model.at(model.parameters(5));
  BlockCirculant matrix(comm, GetParam(), Vector::Constant(axes, kSpacing), process.covariance, process.noise_variance);

  const Matrix dense = dense_circulant(GetParam(), process), factor = cholesky(dense);
  const Matrix u = Random(1).normals(dense.rows(), 2), v = Random(2).normals(dense.rows(), 3);
  const auto own = [&](const Matrix& whole) -> Matrix {
    return whole.middleRows(matrix.cells().begin * outputs, matrix.cells().size() * outputs);
  };
  EXPECT_LT((matrix.multiply(own(v)) - own(dense * v)).norm(), 1e-10);
  EXPECT_NEAR(matrix.log_determinant(), log_determinant(factor), 1e-10);
  EXPECT_LT((matrix.inverse_product(own(u), own(v)) - u.transpose() * inverse_from_cholesky(factor) * v).norm(), 1e-10);
}

INSTANTIATE_TEST_SUITE_P(Shapes, Circulant,
                         ::testing::Values(GridShape{1}, GridShape{13}, GridShape{18}, GridShape{15}, GridShape{5, 7},
                                           GridShape{6, 4}, GridShape{2, 9}, GridShape{1, 8}, GridShape{3, 4, 2}));

TEST(CirculantErrors, ReachEveryRank) {
  const Communicator comm = world();
  const ToyModel model{.noise = -1};
  const Process process = model.at(model.parameters(5));
  const Vector step = Vector::Constant(1, kSpacing);
  EXPECT_THROW(BlockCirculant(comm, {4, 4}, step, process.covariance, process.noise_variance), InputError);
  EXPECT_THROW(BlockCirculant(comm, {0}, step, process.covariance, process.noise_variance), InputError);
  BlockCirculant matrix(comm, {12}, step, process.covariance, process.noise_variance);
  EXPECT_THROW((void)matrix.log_determinant(), NumericalError);
  EXPECT_THROW((void)matrix.multiply(Matrix::Zero(25, 1)), InputError);
}

}  // namespace
}  // namespace ggpcm::testing
