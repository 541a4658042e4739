// The widest vector of doubles that the target has, in the compiler's own notation.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#if defined(__AVX2__)
#include <immintrin.h>
#endif

namespace ggpcm {

#if defined(__AVX512F__)
inline constexpr int kPack = 8;
#elif defined(__AVX2__)
inline constexpr int kPack = 4;
#else
inline constexpr int kPack = 2;
#endif
using Pack = double __attribute__((vector_size(kPack * sizeof(double))));
using PackBits = std::uint64_t __attribute__((vector_size(sizeof(Pack))));

[[gnu::always_inline]] inline Pack load_pack(const double* from) {
  Pack pack;
  std::memcpy(&pack, from, sizeof(Pack));
  return pack;
}
/// The first `count` lanes from memory, and zeros in the rest.
[[gnu::always_inline]] inline Pack load_pack(const double* from, int count) {
  if (count >= kPack) return load_pack(from);
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_pd(static_cast<__mmask8>((1U << count) - 1), from);
#else
  Pack pack{};
  for (int lane = 0; lane < count; ++lane) pack[lane] = from[lane];
  return pack;
#endif
}
[[gnu::always_inline]] inline void store_pack(Pack pack, double* to) { std::memcpy(to, &pack, sizeof(Pack)); }

[[gnu::always_inline]] inline Pack broadcast(double value) { return value - Pack{}; }

/// 0, 1, 2, ...
[[gnu::always_inline]] inline Pack lane_numbers() {
  static constexpr std::array<double, 8> kNumbers = {0, 1, 2, 3, 4, 5, 6, 7};
  return load_pack(kNumbers.data());
}

[[gnu::always_inline]] inline double sum_of_lanes(Pack pack) {
  double sum = 0;
#pragma GCC unroll 8
  for (int lane = 0; lane < kPack; ++lane) sum += pack[lane];
  return sum;
}

/// A NaN in `a` is kept.
[[gnu::always_inline]] inline Pack larger(Pack a, Pack b) {
#if defined(__AVX512F__)
  return _mm512_max_pd(b, a);
#elif defined(__AVX2__)
  return _mm256_max_pd(b, a);
#else
  return a < b ? b : a;
#endif
}

[[gnu::always_inline]] inline bool any_above(Pack pack, double limit) {
#if defined(__AVX512F__)
  return _mm512_cmp_pd_mask(pack, broadcast(limit), _CMP_GT_OQ) != 0;
#elif defined(__AVX2__)
  return _mm256_movemask_pd(_mm256_cmp_pd(pack, broadcast(limit), _CMP_GT_OQ)) != 0;
#else
  return pack[0] > limit || pack[1] > limit;
#endif
}

/// 2^x for |x| < 1000, to 7e-16, of a few packs in step. Unlike a library's, it has no special cases and is inlined.
template <std::size_t kCount>
[[gnu::always_inline]] inline std::array<Pack, kCount> powers_of_two(const std::array<Pack, kCount>& x) {
  // The Chebyshev interpolant of (2^f - 1) / f on -1/2..1/2.
  static constexpr std::array kCoefficients = {7.070977866508139e-09,  1.0205905413765595e-07, 1.3215451633221434e-06,
                                               1.5252672924850737e-05, 0.00015403530424776529, 0.0013333558200794592,
                                               0.009618129107618665,   0.05550410866465167,    0.24022650695910075,
                                               0.6931471805599462};
  constexpr double kRounder = 0x1.8p52;  // adding it leaves the nearest whole number in the lowest bits
  std::array<Pack, kCount> rounded, f, sum;
#pragma GCC unroll 8
  for (std::size_t j = 0; j < kCount; ++j) {
    rounded[j] = x[j] + kRounder;
    f[j] = x[j] - (rounded[j] - kRounder);
    sum[j] = broadcast(kCoefficients[0]);
  }
#pragma GCC unroll 16
  for (std::size_t k = 1; k < kCoefficients.size(); ++k) {
#pragma GCC unroll 8
    for (std::size_t j = 0; j < kCount; ++j) sum[j] = sum[j] * f[j] + kCoefficients[k];
  }
#pragma GCC unroll 8
  for (std::size_t j = 0; j < kCount; ++j) {
    const auto exponent = std::bit_cast<PackBits>(rounded[j]) << 52;
    sum[j] = std::bit_cast<Pack>(std::bit_cast<PackBits>(sum[j] * f[j] + 1) + exponent);
  }
  return sum;
}

}  // namespace ggpcm
