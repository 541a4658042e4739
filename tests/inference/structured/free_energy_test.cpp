#include <gtest/gtest.h>

#include "ggpcm/engines/dense.hpp"
#include "inference/structured/series.hpp"
#include "inference/variational.hpp"
#include "support/reference_gp.hpp"

namespace ggpcm::testing {
namespace {

/// Every part of the default kernel: filters, a line, delays, slopes, and fewer latents than outputs.
struct EveryPart {
  Series series{world(), 12, 2, [](double t, int output) { return smooth_noise(t - 0.1 * output, 2, 1); }};
  ProcessFamily family{{.kernel = {.latents = 1, .components = 2, .filter_points = {3}}},
                       series.layout,
                       {{{Vector::Constant(1, 3), Vector::Constant(1, 0.3)}}, true, Vector::LinSpaced(2, 0, 0.1)}};
  std::unique_ptr<Engine> engine = make_dense_engine(series.comm, series.log, series.data, series.layout);
  Vector mean = family.start() + 0.3 * Random(1).normals(family.size());
};

TEST(StructuredFreeEnergy, IsTheExpectedLikelihoodLessTheDivergence) {
  const EveryPart problem;
  const Vector sd = Vector::LinSpaced(problem.mean.size(), 0.05, 0.4);
  const Vector signs = Random(2).normals(sd.size()).cwiseSign();  // with xi^2 = 1, the estimate of the KL is exact
  const Observations whole =
      problem.series.data.with_records(all_gather_rows(problem.series.comm, problem.series.data.records));
  double expected = -((problem.mean.cwiseAbs2() + sd.cwiseAbs2()).array() / 2 - 0.5 - sd.array().log()).sum();
  for (const double side : {1.0, -1.0}) {
    const Process process = problem.family.at(problem.mean + side * sd.cwiseProduct(signs), Detail::full);
    expected += ReferenceGp(whole, process).log_likelihood() / 2;
  }
  EXPECT_NEAR(estimate_free_energy(*problem.engine, problem.family, problem.mean, sd, signs, {}).value, expected, 1e-8);
}

TEST(StructuredFreeEnergy, PassesFiniteDifferences) {
  const EveryPart problem;
  const Index size = problem.mean.size();
  const Matrix signs = Random(3).normals(size).cwiseSign();
  const auto estimate = [&](const Vector& x, bool gradient) {
    return estimate_free_energy(*problem.engine, problem.family, x.head(size), x.tail(size).array().exp(), signs,
                                {gradient});
  };
  Vector x(2 * size), gradient(2 * size);
  x << problem.mean, Vector::LinSpaced(size, -3, -1);
  const FreeEnergy result = estimate(x, true);
  gradient << result.by_mean, result.by_log_sd;
  EXPECT_LT(gradient_error([&](const Vector& at) { return estimate(at, false).value; }, x, gradient), 1e-6);
}

TEST(SerialAscent, FindsAGaussianPosterior) {
  const Vector centre = Vector::LinSpaced(6, -2, 2), width = Vector::LinSpaced(6, 0.05, 0.9);
  Vector mean = Vector::Zero(6), sd = Vector::Constant(6, 0.5);
  Ascent ascent(6);
  for (int step = 0; step < 1000; ++step) {
    const Eigen::ArrayXd xi = Random(step).normals(6), precision = width.array().square().inverse();
    const FreeEnergy estimate{0, precision * (centre - mean).array(),
                              xi.square() * (1 - precision * sd.array().square())};
    ascent.step(estimate, 1, Vector::Zero(6), mean, sd);
    if (ascent.window_is_full()) ascent.close_window(mean, sd);
  }
  EXPECT_LT((mean - centre).cwiseQuotient(width).cwiseAbs().maxCoeff(), 0.1);
  EXPECT_LT((sd.cwiseQuotient(width).array() - 1).abs().maxCoeff(), 0.1);
}

TEST(SerialMixture, AddsTheSpreadOfTheMeansToTheVariance) {
  Mixture mixture;
  for (const double mean : {1.0, 2.0, 6.0}) {
    Prediction part(1, 2, Moments::covariance);
    part.mean << mean, -mean;
    part.variance << mean, 1;
    part.covariance << mean, 0.5, 0.5, 1;
    mixture.add(part);
  }
  const Prediction result = std::move(mixture).result();
  EXPECT_NEAR(result.mean(0, 1), -3, 1e-12);
  EXPECT_NEAR(result.variance(0, 0), 3 + 14.0 / 3, 1e-12);
  EXPECT_NEAR(result.covariance(0, 1), 0.5 - 14.0 / 3, 1e-12);
}

}  // namespace
}  // namespace ggpcm::testing
