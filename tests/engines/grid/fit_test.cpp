#include "engines/grid/grid_case.hpp"
#include "ggpcm/inference/model.hpp"

namespace ggpcm::testing {
namespace {

// The use that Appendix E has in mind: Model 6 with its filters as hyperparameters, on a grid.
TEST(SerialGridFit, RecoversTwoDelayedOutputsOfTheApproximateKernelModel) {
  const Communicator comm = alone();
  Log log;
  const GridShape shape = {128, 96};
  const double step = 1.0 / 128;
  const RowMatrix points = grid_points(shape, step);
  Observations data = toy_values(points, 2, 1, [](Index, int, int) { return true; });
  const Layout layout = grid_layout(shape, step, data);
  ModelSettings settings{.method = "map", .engine = "grid", .trend = "none"};
  settings.kernel = {.name = "akm", .latents = 1, .window = {6 * step}, .scale = {2 * step}, .filter_points = {7}};
  const auto kernel = make_kernel(settings.kernel, layout);

  // The last parameters are the filters' values, output fastest. The second filter is the first, moved by (2, 1).
  Vector parameters = kernel->start();
  auto filters = parameters.tail(98).reshaped(2, 49);
  const double height = filters(0, 24);
  filters.setZero();
  filters(0, 2 + 7 * 3) = filters(1, 4 + 7 * 4) = height;
  filters(0, 2 + 7 * 2) = filters(1, 4 + 7 * 3) = -0.4 * height;
  const Process truth{kernel->at(parameters), Vector::Constant(2, 0.04), {}};
  const Observations none = data.with_records(RowMatrix(0, data.width()));
  const RowMatrix signal = make_grid_engine(comm, log, none, layout)->condition({truth})->draw({points}, 0, Random(1));
  for (Index i = 0; i < data.size(); ++i) data.y(i) = signal.data()[i] + 0.2 * data.y(i);
  data.records.col(3).setZero();

  const FitResult fit = fit_model(comm, log, data, layout, settings);
  EXPECT_EQ(fit.engine, "grid");
  EXPECT_TRUE(fit.converged);
  const auto posterior = load_posterior(layout, settings, fit.state);
  const Matrix lags = grid_points({21, 21}, step).array() - 10 * step;
  const Matrix expected = truth.covariance.values(lags), learned = posterior->kernels().draws[0].values(lags);
  Index true_peak = 0, learned_peak = 0;
  const double peak = expected.col(1).maxCoeff(&true_peak);
  learned.col(1).maxCoeff(&learned_peak);
  EXPECT_GT(lags.row(true_peak).norm(), 3 * step);
  EXPECT_EQ(learned_peak, true_peak);
  EXPECT_LT((learned - expected).cwiseAbs().maxCoeff(), 0.15 * peak);
  EXPECT_LT((posterior->noise_variance().array() / 0.04 - 1).abs().maxCoeff(), 0.1);
}

}  // namespace
}  // namespace ggpcm::testing
