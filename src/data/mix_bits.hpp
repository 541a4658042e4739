#pragma once

#include <cstdint>

namespace ggpcm {

/// One step of SplitMix64. Saved fingerprints and the order of blocks depend on it, so it must not change.
inline std::uint64_t mix_bits(std::uint64_t z) {
  z += 0x9e3779b97f4a7c15U;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
  return z ^ (z >> 31);
}

}  // namespace ggpcm
