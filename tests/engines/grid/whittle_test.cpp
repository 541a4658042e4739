#include <numbers>

#include "engines/grid/grid_case.hpp"

namespace ggpcm::testing {
namespace {

/// The definition, for two outputs and one tile: the periodogram and its mean are sums over values and their pairs.
double slow_whittle(const GridShape& shape, const Observations& data, const Layout& layout, const Process& process) {
  const Index n = data.size();
  Matrix covariance = Matrix::Zero(n, n);
  Vector residuals(n), coincident = Vector::Zero(2);
  for (Index a = 0; a < n; ++a) {
    const Matrix lags = -(data.records.leftCols(data.axes).rowwise() - data.records.row(a).head(data.axes));
    const Matrix values = process.covariance.values(lags);
    for (Index b = 0; b < n; ++b) {
      if (data.replicate(a) != data.replicate(b)) continue;
      covariance(a, b) = values(b, 2 * data.output(a) + data.output(b));
      if (data.output(a) == data.output(b) && lags.row(b).isZero()) ++coincident[data.output(a)];
    }
    covariance(a, a) += process.noise_variance[data.output(a)] + data.known_noise(a);
    residuals[a] = data.y(a) - process.trend.at(data.output(a), data.x(a), data.covariate_values(a));
  }
  const RowMatrix frequencies = grid_points(shape, 1);
  const Vector weights = layout.counts.cwiseAbs2().cwiseQuotient(coincident) / frequencies.rows();
  double sum = 0;
  for (Index f = 0; f < frequencies.rows(); ++f) {
    ComplexMatrix transform = ComplexMatrix::Zero(2, n), amplitudes = ComplexMatrix::Zero(2, data.replicates);
    for (Index a = 0; a < n; ++a) {
      double turns = 0;
      for (int axis = 0; axis < data.axes; ++axis)
        turns += frequencies(f, axis) * data.x(a)[axis] / kStep / shape[axis];
      const int i = data.output(a);
      transform(i, a) = std::polar(1 / std::sqrt(layout.counts[i]), -2 * std::numbers::pi * turns);
      amplitudes(i, data.replicate(a)) += transform(i, a) * residuals[a];
    }
    const ComplexMatrix mean = transform * covariance * transform.adjoint();
    const Complex slope = mean(1, 0) / mean(0, 0);
    amplitudes.row(1) -= slope * amplitudes.row(0);
    const std::array variances = {mean(0, 0).real(), (mean(1, 1) - slope * mean(0, 1)).real()};
    for (int i = 0; i < 2; ++i) {
      sum -= weights[i] / 2 *
             (std::log(2 * std::numbers::pi * variances[i]) + amplitudes.row(i).squaredNorm() / variances[i]);
    }
  }
  return sum;
}

class Whittle : public ::testing::TestWithParam<GridShape> {};

TEST_P(Whittle, MatchesItsDefinition) {
  GridCase c(GetParam());
  const Process process = c.model.at(c.model.parameters(1));
  EXPECT_NEAR(make_grid_engine(c.comm, c.log, c.data, c.layout)->evaluate_one(process).value,
              slow_whittle(c.shape, c.whole, c.layout, process), 1e-8);
}

TEST_P(Whittle, GradientMatchesDifferences) {
  GridCase c(GetParam());
  const auto engine = make_grid_engine(c.comm, c.log, c.data, c.layout);
  EXPECT_LT(c.model.gradient_error_of(*engine, c.model.parameters(2)), 1e-6);
}

INSTANTIATE_TEST_SUITE_P(Shapes, Whittle,
                         ::testing::Values(GridShape{21}, GridShape{4, 7}, GridShape{6, 1}, GridShape{3, 2, 4}));

TEST(WhittleTiles, AreReplicatesOfASmallerGrid) {
  GridCase c({60}, 2);
  c.model.basis = {true, 0, 1};
  Observations cut = c.whole;
  cut.replicates = 10;  // more than the 6 series that the statistics keep
  for (Index i = 0; i < cut.size(); ++i) {
    const Index cell = std::lround(*cut.x(i) / kStep), tile = cell / 6;
    cut.records(i, 0) = static_cast<double>(cell % 6) * kStep;
    cut.records(i, 4) = static_cast<double>(tile);
  }
  const auto engine = make_grid_engine(c.comm, c.log, c.data, c.layout, {}, {.most_lags = 6});
  const Process process = c.model.at(c.model.parameters(1));
  EXPECT_NEAR(engine->evaluate_one(process).value, slow_whittle({6}, cut, c.layout, process), 1e-8);
  EXPECT_LT(c.model.gradient_error_of(*engine, c.model.parameters(1)), 1e-6);
}

TEST(WhittleErrors, AreClear) {
  GridCase c({12});
  Process process = c.model.at(c.model.parameters(1));
  process.noise_variance.setConstant(-1);
  EXPECT_THROW((void)make_grid_engine(c.comm, c.log, c.data, c.layout)->evaluate_one(process), NumericalError);
  c.layout.upper[0] = 1e9;
  EXPECT_THROW((void)make_grid_engine(c.comm, c.log, c.data, c.layout), InputError);
  c.layout.step = Vector();
  EXPECT_THROW((void)make_grid_engine(c.comm, c.log, c.data, c.layout), InputError);
}

TEST(SerialWhittle, ApproachesTheExactLikelihoodAsTheGridGrows) {
  const Communicator comm = alone();
  Log log;
  const ToyModel model;
  const Process process = model.at(model.parameters(1));
  std::vector<double> errors;  // per value, over 2,048 cells in all
  for (const Index size : {8, 32, 256}) {
    const RowMatrix points = grid_points({size}, kStep);
    const int replicates = static_cast<int>(2048 / size);
    Observations data = toy_values(points, 2, replicates, [](Index, int, int) { return true; });
    const Layout layout = grid_layout({size}, kStep, data);
    const Observations none = data.with_records(RowMatrix(0, data.width()));
    const auto prior = make_dense_engine(comm, log, none, layout);
    const auto sampler = prior->condition({process});
    for (int replicate = 0; replicate < replicates; ++replicate) {
      const RowMatrix signal = sampler->draw({points}, replicate, Random(1));
      for (Index i = 0; i < signal.size(); ++i) {
        const Index row = i * replicates + replicate;
        data.y(row) = signal.data()[i] + data.y(row) * std::sqrt(process.noise_variance[i % 2] + data.known_noise(row));
      }
    }
    const double exact = make_dense_engine(comm, log, data, layout)->evaluate_one(process, {false}).value;
    errors.push_back(std::abs(make_grid_engine(comm, log, data, layout)->evaluate_one(process).value - exact) / 4096);
  }
  EXPECT_LT(errors[1], errors[0] / 2);
  EXPECT_LT(errors[2], errors[1] / 2);
  EXPECT_LT(errors[2], 0.01);
}

}  // namespace
}  // namespace ggpcm::testing
