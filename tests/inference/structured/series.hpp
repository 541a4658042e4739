// Simulated series on [0, 1), made without the library's kernels.
#pragma once

#include <cmath>
#include <functional>
#include <numbers>

#include "ggpcm/inference/model.hpp"
#include "support/toy_problem.hpp"
#include "support/world.hpp"

namespace ggpcm::testing {

/// A random function of about unit variance: many waves, with normal frequencies of deviation `bandwidth`.
inline double smooth_noise(double t, double bandwidth, std::uint64_t seed) {
  constexpr int kWaves = 200;
  const Random random(seed);
  double sum = 0;
  for (int k = 0; k < kWaves; ++k) {
    sum += std::cos(2 * std::numbers::pi * (bandwidth * random.normal(k) * t + random.stream(1).uniform(k)));
  }
  return sum * std::sqrt(2.0 / kWaves);
}

/// Evenly spaced values of signal(t, output) with noise of deviation 0.1, shared among the ranks.
struct Series {
  Series(Communicator ranks, Index points, int outputs, const std::function<double(double, int)>& signal)
      : comm(std::move(ranks)), data{1, outputs} {
    data.resize(points * outputs);
    for (Index i = 0; i < data.size(); ++i) {
      const Index point = i / outputs;
      const double t = static_cast<double>(point) / static_cast<double>(points);
      const int output = static_cast<int>(i % outputs);
      data.set(i, &t, output, signal(t, output) + 0.1 * Random(99).normal(i));
    }
    data = own_part(comm, data);
    layout = measure_layout(comm, data);
  }

  FitResult fit(const ModelSettings& settings, const Record& resume = {}, const Observer& observer = {}) {
    return fit_model(comm, log, data, layout, settings, resume, observer);
  }

  Communicator comm;
  Log log;
  Observations data;
  Layout layout;
};

}  // namespace ggpcm::testing
