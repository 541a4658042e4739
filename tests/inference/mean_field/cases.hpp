// Small problems for the mean-field tests.
#pragma once

#include "ggpcm/inference/mean_field.hpp"
#include "ggpcm/linalg/random.hpp"
#include "inference/mean_field/state.hpp"
#include "inference/mean_field/translation.hpp"

namespace ggpcm::mean_field {

/// A table of data, the same on every rank.
struct Sample {
  Matrix x;            ///< points x axes
  Matrix y;            ///< points x outputs; NaN where unobserved
  Matrix known_noise;  ///< like y, or empty
  Matrix covariates;   ///< points x covariates, or empty
  std::vector<int> replicates;

  /// This rank's part. With three or more ranks, the second gets nothing.
  [[nodiscard]] Observations share(const Communicator& comm) const;
  [[nodiscard]] Layout layout() const;
};

/// Noisy waves at random points, with some values missing.
Sample random_sample(int axes, int outputs, Index points, std::uint64_t seed = 1);

/// A regular series of two outputs: smoothed white noise, and the same `delay` samples later.
Sample delayed_pair(Index points, Index delay, double noise_sd, std::uint64_t seed = 1);

/// Arbitrary parameters, far from any optimum.
State random_state(const Design& design, const TrendBasis& basis = {}, Family family = Family::joint);

Targets targets_at(const Matrix& x);

}  // namespace ggpcm::mean_field
