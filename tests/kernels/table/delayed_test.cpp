#include <gtest/gtest.h>

#include <numbers>

#include "ggpcm/kernels/kernel.hpp"
#include "support/toy_problem.hpp"

namespace ggpcm::testing {
namespace {

constexpr int kDelayedOutputs = 3;

/// The kernel's parameters, then the delays.
Covariance with_delays(const Kernel& kernel, int axes, const Vector& parameters) {
  const auto tape = std::make_shared<Tape>();
  const Reals all = tape->variables(parameters);
  const auto delays = all.end() - kDelayedOutputs;
  return {axes, kDelayedOutputs, kernel.terms({all.begin(), delays}, {delays, all.end()}), tape, parameters.size()};
}

TEST(SerialDelayedTerms, ShiftAnyKernelAndHaveItsGradient) {
  for (const KernelEntry& entry : kernel_table()) {
    if (entry.name == "state-space" || entry.max_outputs == 1) continue;  // no parameters; nothing to delay
    for (int axes = 1; axes <= std::min(2, entry.max_axes); ++axes) {
      SCOPED_TRACE(entry.name + ", axes " + std::to_string(axes));
      const auto kernel = make_kernel({.name = entry.name, .components = 2},
                                      grid_layout(std::vector<Index>(axes, 21), 0.05, {axes, kDelayedOutputs}));
      const Vector own = kernel->start() + 0.3 * Random(1).normals(kernel->size()), delays{{0.03, -0.05, 0.11}};
      Vector parameters(own.size() + kDelayedOutputs);
      parameters << own, delays;
      const Covariance delayed = with_delays(*kernel, axes, parameters), plain = kernel->at(own);
      const Matrix lags = 0.1 * Random(2).normals(9, axes), frequencies = Random(3).normals(4, axes);
      const Matrix values = delayed.values(lags), weights = Random(4).normals(lags.rows(), values.cols());
      const ComplexMatrix spectrum = delayed.spectrum(frequencies), undelayed = plain.spectrum(frequencies);
      for (int pair = 0; pair < values.cols(); ++pair) {
        const double delay = delays[pair / kDelayedOutputs] - delays[pair % kDelayedOutputs];
        Matrix earlier = lags;
        earlier.col(0).array() -= delay;
        EXPECT_LT((values.col(pair) - plain.values(earlier).col(pair)).norm(), 1e-12 * values.norm());
        const Complex turn = std::polar(1.0, -2 * std::numbers::pi * frequencies(0, 0) * delay);
        EXPECT_LT(std::abs(spectrum(0, pair) - turn * undelayed(0, pair)), 1e-12 * spectrum.norm());
      }

      Vector adjoint = delayed.zero_adjoint();
      delayed.add_adjoint(lags, weights, adjoint);
      const Vector gradient = delayed.pull_back(adjoint);
      Vector along_others = Random(5).normals(parameters.size());
      along_others.tail(kDelayedOutputs).setZero();
      const auto sum_at = [&](const Vector& x) {
        return with_delays(*kernel, axes, x).values(lags).cwiseProduct(weights).sum();
      };
      for (Index k = own.size() - 1; k < parameters.size(); ++k) {
        const Vector step = 1e-6 * (k < own.size() ? along_others : Vector::Unit(parameters.size(), k));
        EXPECT_NEAR(gradient.dot(step), (sum_at(parameters + step) - sum_at(parameters - step)) / 2,
                    1e-12 * gradient.norm());
      }
    }
  }
}

}  // namespace
}  // namespace ggpcm::testing
