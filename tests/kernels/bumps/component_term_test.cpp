#include <gtest/gtest.h>

#include "support/component_model.hpp"

namespace ggpcm::testing {
namespace {

constexpr int kMany = 18, kSome = 3;

/// The same component for its first few outputs, which are multiplied out.
MixedFilter first_outputs(MixedFilter c) {
  for (Reals* part : {&c.mixing.real, &c.mixing.imaginary}) {
    Reals kept;
    for (std::size_t k = 0; k < part->size(); ++k) {
      if (k % kMany < kSome) kept.push_back((*part)[k]);
    }
    *part = kept;
  }
  c.mixing.rows = kSome;
  c.own.resize(kSome);
  if (!c.delays.empty()) c.delays.resize(kSome);
  return c;
}

class SerialComponent : public ::testing::TestWithParam<ComponentModel> {};

TEST_P(SerialComponent, FactoredAgreesWithMultipliedOut) {
  const ComponentModel& model = GetParam();
  const Matrix lags = 2 * model.scale * Random(1).normals(20, model.axes), frequencies = lags / 0.03;
  Index next = 0;
  for (const MixedFilter& c : model.components([&] { return Random(2).normal(next++); })) {
    const Covariance many(model.axes, kMany, {make_component_term(c)});
    const Covariance some(model.axes, kSome, {make_component_term(first_outputs(c))});
    const Matrix values = many.values(lags), expected = some.values(lags);
    const ComplexMatrix spectrum = many.spectrum(frequencies), expected_spectrum = some.spectrum(frequencies);
    Vector one(lags.rows());
    for (int pair = 0; pair < kSome * kSome; ++pair) {
      const int same = pair / kSome * kMany + pair % kSome;
      many.evaluate_pair(same, lags, one);
      EXPECT_LT((one - expected.col(pair)).norm(), 1e-12);
      EXPECT_LT((values.col(same) - expected.col(pair)).norm(), 1e-12);
      EXPECT_LT((spectrum.col(same) - expected_spectrum.col(pair)).norm(), 1e-12 * expected_spectrum.norm());
    }
  }
}

TEST_P(SerialComponent, ReversePassesMatchDifferences) {
  const ComponentModel& model = GetParam();
  const Matrix lags = 2 * model.scale * Random(1).normals(5, model.axes), weights = Random(2).normals(5, kMany * kMany);
  const Vector parameters = model.parameters(3);
  const Covariance covariance = model.at(parameters).covariance;
  Vector whole = covariance.zero_adjoint(), by_pairs = whole;
  covariance.add_adjoint(lags, weights, whole);
  for (int pair = 0; pair < kMany * kMany; ++pair) covariance.add_pair_adjoint(pair, lags, weights.col(pair), by_pairs);
  const Vector gradient = covariance.pull_back(whole);
  EXPECT_LT((covariance.pull_back(by_pairs) - gradient).norm(), 1e-11 * gradient.norm());
  for (int trial = 0; trial < 3; ++trial) {
    const Vector step = 1e-6 * Random(4 + trial).normals(parameters.size());
    const Matrix change =
        model.at(parameters + step).covariance.values(lags) - model.at(parameters - step).covariance.values(lags);
    EXPECT_NEAR(change.cwiseProduct(weights).sum() / 2, gradient.dot(step.head(gradient.size())),
                1e-12 * gradient.norm());
  }
}

INSTANTIATE_TEST_SUITE_P(Serial, SerialComponent,
                         ::testing::Values(ComponentModel{1, kMany, 2}, ComponentModel{2, kMany, 2, true},
                                           ComponentModel{1, kMany, 3, true, true}));

TEST(SerialComponentSize, GrowsLinearlyWithTheOutputs) {
  const auto size = [](int outputs) {
    const ComponentModel model{1, outputs, 4, true, true};
    return model.at(model.parameters(1)).covariance.zero_adjoint().size();
  };
  EXPECT_EQ(size(300) - size(200), size(200) - size(100));
}

}  // namespace
}  // namespace ggpcm::testing
