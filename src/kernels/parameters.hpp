// From standard normal parameters to length scales and anisotropy, for every kernel.
#pragma once

#include <span>

#include "ggpcm/kernels/kernel.hpp"

namespace ggpcm {

/// Axes that have one length scale form a group: the three of a sphere, and each other axis by itself.
class Geometry {
 public:
  /// Throws InputError if the settings' scale or window has the wrong length or sign.
  Geometry(const KernelSettings& settings, const Layout& layout);

  [[nodiscard]] int axes() const { return axes_; }
  [[nodiscard]] int groups() const { return sphere_ ? axes_ - 2 : axes_; }
  [[nodiscard]] int group(int axis) const { return sphere_ ? std::max(0, axis - 2) : axis; }
  [[nodiscard]] bool on_sphere(int axis) const { return sphere_ && axis < 3; }
  /// How many numbers rotate the anisotropy. A sphere has none.
  [[nodiscard]] int shears() const { return sphere_ ? 0 : axes_ * (axes_ - 1) / 2; }

  /// The length a fraction of the way, in logarithms, from the shortest that the data resolve to the longest.
  [[nodiscard]] double length_at(int group, double fraction) const;
  /// The largest ratio, over the groups, of the longest length to the shortest.
  [[nodiscard]] double span() const;
  /// typical exp(log_ratio), kept smoothly between lower(group) and `headroom` times upper(group).
  [[nodiscard]] Real length(int group, double typical, Real log_ratio, double headroom = 1) const;
  [[nodiscard]] double lower(int group) const { return shortest_[group] / 3; }
  [[nodiscard]] double upper(int group) const { return longest_[group] * 6; }
  /// U = T diag(1 / length), row by row, where T has a unit diagonal and the shears (if any are given) below it.
  [[nodiscard]] Reals map(std::span<const Real> group_lengths, std::span<const Real> shears = {}) const;

 private:
  int axes_;
  bool sphere_;
  Vector shortest_, longest_;  // per group
};

}  // namespace ggpcm
