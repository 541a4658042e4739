// A few lags at a time, small enough to stay in vector registers.
#pragma once

#include <sleef.h>

#include <algorithm>
#include <array>
#include <numbers>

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

[[gnu::always_inline]] inline bool any_below(const Lanes& x, double limit) {
  Pack largest = -load_pack(x.data());
#pragma GCC unroll 8
  for (Index first = kPack; first < kLanes; first += kPack) largest = larger(largest, -load_pack(x.data() + first));
  return any_above(largest, -limit);
}

/// e^x for |x| < 690.
[[gnu::always_inline]] inline Lanes exp_of(const Lanes& x) {
  std::array<Pack, kLanes / kPack> packs;
#pragma GCC unroll 8
  for (std::size_t k = 0; k < packs.size(); ++k) packs[k] = std::numbers::log2e * load_pack(x.data() + k * kPack);
  packs = powers_of_two(packs);
  Lanes result;
#pragma GCC unroll 8
  for (std::size_t k = 0; k < packs.size(); ++k) store_pack(packs[k], result.data() + k * kPack);
  return result;
}

/// cos and sin of 2 pi turns, which Eigen does not vectorise.
inline std::array<Lanes, 2> cos_and_sin(const Lanes& turns) {
#if defined(__AVX512F__)
  constexpr auto kSineAndCosine = Sleef_sincospid8_u35;
#elif defined(__AVX2__)
  constexpr auto kSineAndCosine = Sleef_sincospid4_u35;
#else
  constexpr auto kSineAndCosine = Sleef_sincospid2_u35;
#endif
  const Lanes half_turns = 2 * (turns - turns.rint());
  Lanes cosine, sine;
  for (Index first = 0; first < kLanes; first += kPack) {
    const auto both = kSineAndCosine(load_pack(half_turns.data() + first));
    store_pack(both.x, sine.data() + first);
    store_pack(both.y, cosine.data() + first);
  }
  return {cosine, sine};
}

}  // namespace ggpcm
