// Each kernel, fitted to many short independent records drawn from itself, recovers its covariance.
#include <algorithm>

#include "cases.hpp"
#include "ggpcm/inference/model.hpp"
#include "support/world.hpp"

namespace ggpcm {
namespace {

constexpr Index kPoints = 24;
constexpr int kRecords = 150;
constexpr double kNoiseSd = 0.15;

Observations draw_records(const Covariance& truth, const Matrix& points) {
  const int outputs = truth.outputs();
  Matrix gram = gram_of(truth, points);
  gram.diagonal().array() += kNoiseSd * kNoiseSd;
  const Matrix values = cholesky(gram) * Random(1).normals(gram.rows(), kRecords);
  Observations data{1, outputs, 0, kRecords};
  data.resize(values.size());
  for (Index n = 0; n < values.size(); ++n) {
    data.set(n, &points(n % gram.rows() / outputs), static_cast<int>(n % outputs), values(n), 0,
             static_cast<int>(n / gram.rows()));
  }
  return data;
}

Matrix fitted_values(const Observations& data, const ModelSettings& settings, const Matrix& lags) {
  const Communicator comm = testing::alone();
  const Layout layout = measure_layout(comm, data);
  Log log;
  const FitResult result = fit_model(comm, log, data, layout, settings);
  const std::vector<Covariance> draws = load_posterior(layout, settings, result.state)->kernels().draws;
  Matrix mean = Matrix::Zero(lags.rows(), data.outputs * data.outputs);
  for (const Covariance& draw : draws) mean += draw.values(lags) / static_cast<double>(draws.size());
  return mean;
}

class SerialRecovery : public ::testing::TestWithParam<std::string> {};

TEST_P(SerialRecovery, AFitToItsOwnDrawsFindsTheCovariance) {
  const int outputs = find_kernel(GetParam()).max_outputs == 1 ? 1 : 2;
  ModelSettings settings{.kernel = usual_settings(GetParam(), outputs), .engine = "dense", .trend = "none"};
  settings.kernel.max_carriers = 0;
  settings.kernel.filter_points = {7};
  const Matrix points = lags_between(-0.5, 0.5, kPoints);
  Layout layout = box(1, outputs);
  layout.spacing[0] = layout.finest[0] = points(1) - points(0);
  layout.replicates = kRecords;
  const auto kernel = make_kernel(settings.kernel, layout);
  const Covariance truth = kernel->at(0.7 * (kernel->start() + Random(2).normals(kernel->size())));
  const Matrix lags = lags_between(-12.0 / (kPoints - 1), 12.0 / (kPoints - 1), 25), expected = truth.values(lags);
  ASSERT_GT(relative_error(kernel->at(kernel->start()).values(lags), expected), 0.2);
  for (const char* method : {"map", "structured"}) {
    settings.method = method;
    EXPECT_LT(relative_error(fitted_values(draw_records(truth, points), settings, lags), expected), 0.12) << method;
  }
}

TEST(SerialResonance, CsmAndLfmFindItWithoutSpectralLines) {
  const Covariance truth(
      1, 1, {make_state_space_term({matrix_of(2, {0, 35, -35, -5}), matrix_of(2, {0, 3}), matrix_of(1, {1, 0})})});
  const Matrix lags = lags_between(-12.0 / (kPoints - 1), 12.0 / (kPoints - 1), 25);
  for (const char* name : {"csm", "lfm"}) {
    const ModelSettings settings{
        .kernel = {.name = name, .max_carriers = 0}, .method = "map", .engine = "dense", .trend = "none"};
    EXPECT_LT(relative_error(fitted_values(draw_records(truth, lags_between(-0.5, 0.5, kPoints)), settings, lags),
                             truth.values(lags)),
              0.15)
        << name;
  }
}

std::vector<std::string> fittable_names() {
  std::vector<std::string> names;
  for (const KernelEntry& entry : kernel_table()) {
    if (entry.name != "state-space") names.push_back(entry.name);  // it has no parameters
  }
  return names;
}
INSTANTIATE_TEST_SUITE_P(Serial, SerialRecovery, ::testing::ValuesIn(fittable_names()),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace ggpcm
