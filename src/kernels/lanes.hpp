// A few lags at a time, small enough to stay in vector registers.
#pragma once

#include <sleef.h>

#include <algorithm>
#include <array>

#include "ggpcm/linalg/matrix.hpp"
#include "linalg/pack.hpp"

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

/// cos and sin of 2 pi turns, which Eigen does not vectorise.
inline std::array<Pack, 2> cos_and_sin(Pack turns) {
#if defined(__AVX512F__)
  constexpr auto kSineAndCosine = Sleef_sincospid8_u35;
#elif defined(__AVX2__)
  constexpr auto kSineAndCosine = Sleef_sincospid4_u35;
#else
  constexpr auto kSineAndCosine = Sleef_sincospid2_u35;
#endif
  constexpr double kRounder = 0x1.8p52;  // adding it and taking it away rounds to a whole number
  const auto both = kSineAndCosine(2 * (turns - ((turns + kRounder) - kRounder)));
  return {both.y, both.x};
}

inline std::array<Lanes, 2> cos_and_sin(const Lanes& turns) {
  Lanes cosine, sine;
  for (Index first = 0; first < kLanes; first += kPack) {
    const std::array both = cos_and_sin(load_pack(turns.data() + first));
    store_pack(both[0], cosine.data() + first);
    store_pack(both[1], sine.data() + first);
  }
  return {cosine, sine};
}

}  // namespace ggpcm
