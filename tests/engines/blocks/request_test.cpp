#include <gtest/gtest.h>

#include "blocks_case.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm::testing {
namespace {

TEST(BlockScores, HaveTheExactInformationAsTheirMean) {
  const Observations whole = gappy(0.4 * scattered(14, 2, 1), 2);
  const Vector parameters = toy_model(2).parameters(1);
  const Blocks blocks(world(), whole, {5, 1000});
  const Matrix got =
      information_of(blocks, toy_model(2).at(parameters), {.gradient = false, .scores = 20000, .value = false});
  EXPECT_LT(information_error(got, exact_information(whole, toy_model(2), parameters)), 0.08);
}

TEST(BlockScores, FromAFewBlocksAreUnbiasedAndAlikeOnAnyRanks) {
  const Observations whole = gappy(scattered(900, 1, 2), 1);
  const Process process = toy_model(1).at(toy_model(1).parameters(2));
  const Blocks shared(world(), whole, {3, 8}), serial(alone(), whole, {3, 8});
  Request request{.gradient = false, .batch_values = 900, .scores = 20000, .value = false};
  const Matrix expected = information_of(shared, process, request);
  request.scores = 100;
  EXPECT_LT(information_error(information_of(shared, process, request), information_of(serial, process, request)),
            1e-9);
  EXPECT_NEAR(shared.comm.sum(static_cast<double>(shared.engine->evaluate_one(process, request).scores.rows())), 100,
              20);
  Matrix mean = 0 * expected;
  for (; request.scores_key < 200; ++request.scores_key) mean += information_of(shared, process, request) / 200;
  EXPECT_LT(information_error(mean, expected), 0.15);
}

TEST(BlockBatches, AreNestedUnweightedAndEvenlyShared) {
  // Under unit white noise, the values that are not 0 each set one bit of the misfit.
  Observations whole = toy_values(scattered(1500, 2, 3), 1, 1, [](Index, int, int) { return true; });
  whole.records.middleCols(2, 2).setZero();
  constexpr int kMarked = 20;
  for (int k = 0; k < kMarked; ++k) whole.y(Index{70} * k) = std::sqrt(std::ldexp(2.0, k));
  const Blocks blocks(world(), whole, {4, 8});
  const Process white{Covariance(2, 1, {}), Vector::Ones(1), {}};
  std::int64_t smaller = 0;
  for (const Index values : {200, 400, 800, 1600}) {
    reset_counters();
    const Likelihood batch = blocks.engine->evaluate_one(white, {.batch_values = values});
    EXPECT_NEAR(batch.values, std::min<Index>(values, 1500), 0.1 * values);
    EXPECT_LT(counter("blocks.values"), 1.25 * batch.values / blocks.comm.size());
    const double misfit = -batch.value - batch.values * std::log(2 * std::numbers::pi) / 2;
    const std::int64_t members = std::llround(misfit);
    EXPECT_NEAR(misfit, members, 1e-6);
    EXPECT_EQ(members & smaller, smaller);
    smaller = members;
  }
  EXPECT_EQ(smaller, (1 << kMarked) - 1);
}

TEST(BlockBatches, HaveTheGradientOfTheirValue) {
  const Blocks blocks(world(), gappy(scattered(300, 3, 3), 1), {4, 12});
  const ToyModel model = toy_model(3);
  const Vector parameters = model.parameters(2), direction = 1e-6 * Random(1).normals(parameters.size());
  const auto at = [&](const Vector& x) { return blocks.engine->evaluate_one(model.at(x), {.batch_values = 150}); };
  const double slope = (at(parameters + direction).value - at(parameters - direction).value) / 2;
  EXPECT_NEAR(at(parameters).gradient().dot(direction) / slope, 1, 1e-6);
}

TEST(Blocks, StopOnEveryRankWhenOneIsInterrupted) {
  const Observations whole = gappy(scattered(500, 2, 4), 1);
  const Process process = toy_model(2).at(toy_model(2).parameters(3));
  const double expected = Blocks(world(), whole, {4, 8}).engine->evaluate_one(process).value;
  for (const int last_question : {1, 2, 20}) {  // before the work, in the search, and in the pass
    const Blocks blocks(world(), whole, {4, 8});
    int asked = 0;
    const Request request{.interrupted = [&] { return ++asked == last_question && blocks.comm.is_root(); }};
    EXPECT_THROW(std::ignore = blocks.engine->evaluate_one(process, request), Interrupted);
    if (blocks.comm.is_root()) {
      EXPECT_EQ(asked, last_question);
    }
    EXPECT_EQ(blocks.engine->evaluate_one(process, {.interrupted = [] { return false; }}).value, expected);
  }
}

}  // namespace
}  // namespace ggpcm::testing
