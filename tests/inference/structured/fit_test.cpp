#include <gtest/gtest.h>

#include "ggpcm/inference/kernel_summary.hpp"
#include "inference/learner/state.hpp"
#include "inference/structured/series.hpp"

namespace ggpcm::testing {
namespace {

constexpr double kCycle = 2 * std::numbers::pi, kDelay = 0.043;

double delayed_pair(double t, int output) { return smooth_noise(t - kDelay * output, 10, 1); }

using learner::Structure;

Structure structure_of(const FitResult& fit) { return learner::Candidate::from_record(fit.state).structure; }

TEST(StructuredFit, DoesNotDependOnTheRankCount) {
  const ModelSettings settings{.engine = "blocks", .blocks = {8, 24}, .max_iterations = 6};
  const FitResult shared = Series(world(), 80, 2, delayed_pair).fit(settings);
  const FitResult serial = Series(alone(), 80, 2, delayed_pair).fit(settings);
  EXPECT_FALSE(shared.converged);
  EXPECT_EQ(structure_of(shared).delays.size(), 2);
  EXPECT_NEAR(shared.free_energy, serial.free_energy, 1e-4);
  EXPECT_LT((shared.state.vector("parameters") - serial.state.vector("parameters")).norm(), 1e-4);
}

TEST(StructuredFit, KeepsTheSameLineOnAnyRankCount) {
  const auto signal = [](double t, int) { return 0.5 * smooth_noise(t, 4, 2) + std::sin(kCycle * 23.3 * t); };
  const ModelSettings settings{.method = "map", .max_iterations = 20};
  const Structure shared = structure_of(Series(world(), 120, 1, signal).fit(settings));
  const Structure serial = structure_of(Series(alone(), 120, 1, signal).fit(settings));
  ASSERT_FALSE(shared.lines.empty());
  ASSERT_EQ(shared.lines.size(), serial.lines.size());
  EXPECT_NEAR(std::abs(shared.lines[0].frequency[0]), 23.3, 1);
  EXPECT_NEAR(shared.lines[0].frequency[0], serial.lines[0].frequency[0], 1e-3);
}

TEST(SerialStructuredFit, ResumesFromEveryStageToTheSameResult) {
  Series series(alone(), 60, 2, delayed_pair);
  const ModelSettings settings{.kernel = {.components = 2, .filter_points = {3}}};
  std::map<std::string, Record> states;
  const FitResult whole = series.fit(settings, {}, [&](const Step& step) {
    states[step.stage] = step.state();
    return true;
  });
  for (const char* stage : {"climb", "search", "trying delays between the outputs", "average"}) {
    ASSERT_TRUE(states.contains(stage)) << stage;
    const FitResult resumed = series.fit(settings, states[stage]);
    EXPECT_NEAR(resumed.free_energy, whole.free_energy, 1e-9) << stage;
    EXPECT_EQ(resumed.iterations, whole.iterations) << stage;
  }
}

TEST(StructuredFit, GivesUpAPassAndResumesFromItsLastStep) {
  Series series(world(), 200, 1, delayed_pair);
  const ModelSettings settings{.method = "map", .engine = "blocks", .blocks = {8, 24}};
  int steps = 0;
  const FitControl control{.observer = [&](const Step&) { return ++steps > 0; },
                           .interrupted = [&] { return steps == 2 && series.comm.rank() == series.comm.size() - 1; }};
  const FitResult stopped = fit_model(series.comm, series.log, control, series.data, series.layout, settings);
  EXPECT_FALSE(stopped.finished);
  EXPECT_EQ(steps, 2);
  EXPECT_NEAR(series.fit(settings, stopped.state).free_energy, series.fit(settings).free_energy, 1e-9);
}

TEST(StructuredFit, LearnsFromAsManyValuesAsItIsTold) {
  Series series(world(), 20'000, 1, [](double t, int) { return std::sin(400 * t + 30 * std::sin(37 * t)); });
  ModelSettings settings{.kernel = {.name = "icm"}, .method = "map", .engine = "blocks", .blocks = {8, 16}};
  const FitResult all = series.fit(settings);
  settings.learn_from = "3000";
  const FitResult part = series.fit(settings);
  EXPECT_EQ(all.values_used, 20'000);
  EXPECT_NEAR(part.values_used, 3000, 150);
  EXPECT_NEAR(part.free_energy, all.free_energy, 0.03 * 20'000);  // it still estimates that of all the data
  EXPECT_NEAR(std::sqrt(load_posterior(series.layout, settings, part.state)->noise_variance()[0]), 0.1, 0.01);
}

TEST(SerialStructuredFit, LearnsADelayWithItsPhaseAndBand) {
  Series series(alone(), 150, 2, delayed_pair);
  const FitResult fit = series.fit({});
  EXPECT_TRUE(fit.converged);
  const auto posterior = load_posterior(series.layout, {}, fit.state);
  const KernelSummary summary =
      summarise_kernel(posterior->kernels(), Vector::LinSpaced(81, -0.2, 0.2), Matrix::Constant(1, 1, 6));
  EXPECT_NEAR(summary.delay.estimate(0, 1), kDelay, 0.002);
  EXPECT_LT(summary.delay.lower(0, 1), kDelay);
  EXPECT_GT(summary.delay.upper(0, 1), kDelay);
  EXPECT_NEAR(summary.phase.estimate(0, 1), kCycle * 6 * kDelay, 0.1);
  EXPECT_GT(summary.coherence.estimate(0, 1), 0.9);
  EXPECT_NEAR(std::sqrt(posterior->noise_variance().mean()), 0.1, 0.02);
}

TEST(SerialStructuredFit, FindsALongDelayUnderACycle) {
  const auto signal = [](double t, int output) {
    return smooth_noise(t - 0.2 * output, 12, 6) + std::sin(kCycle * 17 * (t - 0.2 * output));
  };
  const Vector delays = structure_of(Series(alone(), 200, 2, signal).fit({.method = "map"})).delays;
  ASSERT_EQ(delays.size(), 2);
  EXPECT_NEAR(delays[1] - delays[0], 0.2, 0.005);
}

TEST(SerialStructuredFit, FindsCyclesOnARedBackground) {
  const auto signal = [](double t, int) {
    return 0.7 * smooth_noise(t, 4, 2) + 0.8 * std::sin(kCycle * 31.3 * t) + 0.2 * std::cos(kCycle * 77.7 * t);
  };
  std::vector<double> found;
  for (const SpectralLine& line : structure_of(Series(alone(), 300, 1, signal).fit({.method = "map"})).lines) {
    found.push_back(std::abs(line.frequency[0]));
  }
  std::ranges::sort(found);
  ASSERT_EQ(found.size(), 2);
  EXPECT_NEAR(found[0], 31.3, 1);
  EXPECT_NEAR(found[1], 77.7, 1);
}

TEST(SerialStructuredFit, AddsNothingThatTheDataLack) {
  const auto signal = [](double t, int output) {
    return smooth_noise(t, 12, 3) + 0.4 * smooth_noise(t, 12, 4 + output);
  };
  const Structure structure = structure_of(Series(alone(), 150, 2, signal).fit({.method = "map"}));
  EXPECT_TRUE(structure.lines.empty());
  EXPECT_FALSE(structure.linear);
  EXPECT_EQ(structure.delays.size(), 0);
}

TEST(SerialStructuredFit, CarriesATrendOnBeyondTheData) {
  const auto signal = [](double t, int) { return 3 * (t - 0.5) + 0.2 * smooth_noise(t, 20, 5); };
  for (const std::string kernel : {"ggpcm", "icm"}) {
    Series series(alone(), 150, 1, signal);
    const ModelSettings settings{.kernel = {.name = kernel}};
    const Prediction forecast = load_posterior(series.layout, settings, series.fit(settings).state)
                                    ->condition(series.comm, series.log, series.data, series.layout)
                                    ->predict({RowMatrix::Constant(1, 1, 1.4)}, Moments::variance);
    EXPECT_NEAR(forecast.mean(0, 0), 2.7, 0.6) << kernel;
    EXPECT_NEAR(forecast.mean(0, 0), 2.7, 2 * std::sqrt(forecast.variance(0, 0))) << kernel;
  }
}

}  // namespace
}  // namespace ggpcm::testing
