// A few lags at a time, small enough to stay in vector registers.
#pragma once

#include <algorithm>
#include <array>
#include <numbers>

#include "ggpcm/linalg/matrix.hpp"

namespace ggpcm {

inline constexpr Index kLanes = 16;
using Lanes = Eigen::Array<double, kLanes, 1>;

/// The first `count` lanes from memory, and zeros in the rest.
[[gnu::always_inline]] inline Lanes load_lanes(const double* from, Index count) {
  if (count == kLanes) return Eigen::Map<const Lanes>(from);
  std::array<double, kLanes> padded{};
  std::copy_n(from, count, padded.data());
  return Eigen::Map<const Lanes>(padded.data());
}

[[gnu::always_inline]] inline void add_lanes(const Lanes& lanes, double* to, Index count) {
  if (count == kLanes) {
    Eigen::Map<Lanes>(to) += lanes;
  } else {
    std::array<double, kLanes> spilled;
    Eigen::Map<Lanes>(spilled.data()) = lanes;
    for (Index i = 0; i < count; ++i) to[i] += spilled[i];
  }
}

/// cos and sin of 2 pi turns, which Eigen does not vectorise: Taylor series at a quarter of the angle, doubled twice.
inline std::array<Lanes, 2> cos_and_sin(const Lanes& turns) {
  const Lanes x = (turns - turns.rint()) * (std::numbers::pi / 2), square = x * x;
  Lanes cosine = Lanes::Ones(), sine = Lanes::Ones();
#pragma GCC unroll 8
  for (int k = 16; k > 0; k -= 2) {
    cosine = 1 - cosine * square * (1.0 / (k * (k - 1)));
    sine = 1 - sine * square * (1.0 / (k * (k + 1)));
  }
  sine *= x;
  const Lanes half_cosine = cosine * cosine - sine * sine, half_sine = 2 * sine * cosine;
  return {half_cosine * half_cosine - half_sine * half_sine, 2 * half_sine * half_cosine};
}

}  // namespace ggpcm
