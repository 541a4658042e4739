// Brute-force quadrature checks the direct evaluation, which checks the fast one.
#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "cases.hpp"
#include "support/world.hpp"

namespace ggpcm::mean_field {
namespace {

using nlohmann::json;

/// A list becomes a column, a list of lists its rows, and null NaN.
Matrix to_matrix(const json& rows) {
  Matrix matrix(rows.size(), rows[0].is_array() ? rows[0].size() : 1);
  for (Index i = 0; i < matrix.rows(); ++i) {
    for (Index j = 0; j < matrix.cols(); ++j) {
      const json& entry = rows[i].is_array() ? rows[i][j] : rows[i];
      matrix(i, j) = entry.is_null() ? NAN : entry.get<double>();
    }
  }
  return matrix;
}

DirectModel golden_model(const json& given) {
  DirectModel model{2,
                    2,
                    std::pow(given["sigma_h"].get<double>(), 2),
                    to_matrix(given["alpha"]),
                    to_matrix(given["gamma"]),
                    to_matrix(given["omega"]),
                    to_matrix(given["filter_points"]),
                    to_matrix(given["excitation_points"])};
  const Index size = model.excitation_points.rows();
  model.excitation_mean.resize(2 * size);
  model.excitation_covariance.setZero(2 * size, 2 * size);
  for (int k = 0; k < 2; ++k) {
    for (int j = 0; j < 2; ++j) {
      model.filter_mean.emplace_back(to_matrix(given["filter_mean[i][j]"][k][j]));
      model.filter_covariance.push_back(to_matrix(given["filter_cov[i][j]"][k][j]));
    }
    model.excitation_mean.segment(k * size, size) = to_matrix(given["excitation_mean[j]"][k]);
    model.excitation_covariance.block(k * size, k * size, size, size) = to_matrix(given["excitation_cov[j]"][k]);
  }
  return model;
}

TEST(SerialDirect, ReproducesBruteForceQuadrature) {
  const json cases = json::parse(std::ifstream(GGPCM_SOURCE_DIR "/tests/support/golden.json"));
  for (const char* name : {"one_dimension", "two_dimensions"}) {
    const json &given = cases[name]["given"], &expected = cases[name]["expected"];
    const DirectEvaluator direct(golden_model(given));
    const Matrix points = to_matrix(given["points"]), means = to_matrix(expected["mean[point][i]"]),
                 squares = to_matrix(expected["second_moment[point][i]"]);
    for (Index n = 0; n < points.rows(); ++n) {
      EXPECT_LT((direct.mean(points.row(n)) - means.row(n).transpose()).norm(), 1e-9);
      EXPECT_LT((direct.second_moment(points.row(n), points.row(n)).diagonal() - squares.row(n).transpose()).norm(),
                1e-9);
    }
    const Matrix cross = to_matrix(expected["second_moment_point0_point2[i][k]"]);
    EXPECT_LT((direct.second_moment(points.row(0), points.row(2)) - cross).norm(), 1e-9);
    const Matrix noise = to_matrix(given["noise_sd"]).cwiseAbs2().transpose().replicate(points.rows(), 1);
    const double likelihood = direct.expected_log_likelihood(points, to_matrix(given["y"]), noise);
    EXPECT_NEAR(likelihood, expected["expected_loglik"].get<double>(), 1e-9);
    EXPECT_NEAR(direct.kl_filters(), expected["kl_filters"].get<double>(), 1e-9);
    EXPECT_NEAR(direct.kl_excitations(), expected["kl_excitations"].get<double>(), 1e-9);
    EXPECT_NEAR(likelihood - direct.kl_filters() - direct.kl_excitations(), expected["free_energy"].get<double>(),
                1e-9);
  }
}

/// Compares the free energy's terms, and predictions inside and outside the data.
void expect_fast_equals_direct(const Sample& sample, const State& state) {
  const Communicator comm = testing::alone();
  const Observations data = sample.share(comm);
  const Layout layout = sample.layout();
  const FreeEnergy energy(comm, data, Lattice(state.design, layout), state.basis, state.family);
  const EnergyTerms fast = energy.evaluate(state.parameters).terms;
  const DirectEvaluator direct(to_direct(energy, state.parameters));

  const Trend trend{state.basis, state.parameters.trend};
  const auto trend_at = [&](const Vector& x) {
    return Vector(Vector::NullaryExpr(sample.y.cols(),
                                      [&](Index i) { return trend.at(static_cast<int>(i), x.data(), nullptr); }));
  };
  Matrix residuals = sample.y, noise = state.parameters.noise.transpose().replicate(sample.y.rows(), 1);
  for (Index n = 0; n < residuals.rows(); ++n) residuals.row(n) -= trend_at(sample.x.row(n));
  if (sample.known_noise.size() > 0) noise += sample.known_noise;
  const EnergyTerms slow{direct.expected_log_likelihood(sample.x, residuals, noise), direct.kl_filters(),
                         direct.kl_excitations()};
  const double tolerance = 1e-8 * std::abs(slow.free_energy());
  EXPECT_NEAR(fast.free_energy(), slow.free_energy(), tolerance);
  EXPECT_NEAR(fast.kl_filters, slow.kl_filters, tolerance);
  EXPECT_NEAR(fast.kl_excitations, slow.kl_excitations, tolerance);

  Log log;
  const Matrix x = Eigen::Vector4d(-0.21, 0.49, 0.8, 1e7) * Vector::LinSpaced(layout.axes, 0.9, 1).transpose();
  const auto posterior = load_mean_field(layout, {}, state.to_record());
  const Prediction prediction =
      posterior->condition(comm, log, data, layout)->predict(targets_at(x), Moments::covariance);
  for (Index n = 0; n < x.rows(); ++n) {
    const Vector mean = direct.mean(x.row(n));
    const Matrix covariance = direct.second_moment(x.row(n), x.row(n)) - mean * mean.transpose();
    EXPECT_LT((prediction.mean.row(n).transpose() - trend_at(x.row(n)) - mean).norm(), 1e-8);
    EXPECT_LT((prediction.variance.row(n).transpose() - covariance.diagonal()).norm(), 1e-8);
    EXPECT_LT((prediction.covariance.row(n).transpose() - covariance.reshaped()).norm(), 1e-8);
  }
}

TEST(SerialFastPath, EqualsDirectOnOneAxis) {
  expect_fast_equals_direct(random_sample(1, 3, 15), random_state({3, 2, Vector::Constant(1, 0.04), {16}}));
}

TEST(SerialFastPath, EqualsDirectOnALongRecord) {
  expect_fast_equals_direct(random_sample(1, 1, 15), random_state({1, 1, Vector::Constant(1, 0.005), {4}}));
}

TEST(SerialFastPath, EqualsDirectOnTwoAxes) {
  expect_fast_equals_direct(random_sample(2, 2, 6), random_state({2, 2, Eigen::Vector2d(0.2, 0.4), {3, 2}}));
}

TEST(SerialFastPath, EqualsDirectOnTwoAxesWithSeveralBlocks) {
  expect_fast_equals_direct(random_sample(2, 1, 5), random_state({1, 1, Eigen::Vector2d(0.9, 0.015), {1, 1}}));
}

TEST(SerialFastPath, EqualsDirectOnThreeAxes) {
  expect_fast_equals_direct(random_sample(3, 2, 3), random_state({2, 1, Eigen::Vector3d(1, 0.4, 1), {1, 2, 1}}));
}

TEST(SerialFastPath, EqualsDirectWhenFactorisedWithKnownNoiseAndATrend) {
  Sample sample = random_sample(1, 2, 15);
  sample.known_noise = 0.1 * Random(3).normals(15, 2).cwiseAbs2();
  expect_fast_equals_direct(sample,
                            random_state({2, 3, Vector::Constant(1, 0.05), {4}}, {true, 1}, Family::factorised));
}

TEST(SerialFastPath, AverageKernelIsTheCovarianceFarFromTheData) {
  const Communicator comm = testing::alone();
  for (const Design& design :
       {Design{2, 2, Vector::Constant(1, 0.1), {4}}, Design{2, 1, Eigen::Vector2d(0.3, 0.5), {2, 1}}}) {
    const Sample sample = random_sample(design.axes(), 2, 3);
    const Observations data = sample.share(comm);
    State state = random_state(design);
    state.parameters.roots *= 1e-4;
    const FreeEnergy energy(comm, data, Lattice(design, sample.layout()), {}, Family::joint);
    const Vector far = Vector::Constant(design.axes(), 50), lag = Vector::LinSpaced(design.axes(), -0.4, 0.23);
    const Matrix expected = DirectEvaluator(to_direct(energy, state.parameters)).second_moment(far + lag, far);
    const KernelEnsemble ensemble = load_mean_field(sample.layout(), {}, state.to_record())->kernels();
    Matrix average = Matrix::Zero(1, 4);
    for (const Covariance& draw : ensemble.draws) average += draw.values(lag.transpose()) / ensemble.draws.size();
    EXPECT_LT((average.reshaped(2, 2).transpose() - expected).norm(), 1e-6);
  }
}

}  // namespace
}  // namespace ggpcm::mean_field
