#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "ggpcm/kernels/covariance.hpp"

namespace ggpcm {

/// A correlation as a function of the distance: Matern of smoothness 1/2, 3/2 or 5/2, or exp(-distance^2 / 2).
enum class Profile : std::uint8_t { matern12, matern32, matern52, eq };

/// Throws InputError for an unknown name.
[[nodiscard]] Profile parse_profile(const std::string& name);

/// K(r) = B profile(|U r|) between the outputs first..first + count - 1, and 0 for the other pairs.
struct ProfileBlock {
  Profile profile = Profile::eq;
  int outputs = 1;
  int first = 0;
  int count = 1;
  Reals map;         ///< U, axes x axes, row by row
  Reals covariance;  ///< B, count x count, symmetric
};
[[nodiscard]] std::shared_ptr<const Term> make_profile_term(const ProfileBlock& block);

}  // namespace ggpcm
