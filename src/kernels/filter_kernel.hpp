#pragma once

#include "kernels/scaled_kernel.hpp"

namespace ggpcm {

/// A kernel whose filters have the prior k_h(v, v') = exp(-alpha v^2 - alpha v'^2 - (v - v')^2 / 2) on each axis of
/// v = U t. The filters vary over |v| = 1 and have decayed by e^-4 at their window, v = 2 / sqrt(alpha).
/// U and alpha are fixed if the settings give both window and scale, or both matrices. Otherwise U is learned, and the
/// window is as many lengths as the filter has points on each side.
class FilterKernel : public ScaledKernel {
 protected:
  FilterKernel(const KernelSettings& settings, const Layout& layout);

  [[nodiscard]] double alpha(int axis) const { return 4 / (windows_[axis] * windows_[axis]); }
  /// In v.
  [[nodiscard]] double window(int axis) const { return windows_[axis]; }
  /// Inducing points on each side of 0: as the settings say, or else at most one length apart.
  [[nodiscard]] int half_width(int axis) const { return half_widths_[axis]; }
  /// U, row by row.
  [[nodiscard]] Reals filter_map(const Reals& parameters) const;
  /// The square root of an output's prior mean variance.
  [[nodiscard]] Real amplitude(const Reals& parameters) const { return positive(1, 0.7 * parameters[amplitude_]); }
  /// Declares standard normals, of which the centre moves only those with a start other than 0. It then has one bump
  /// for a filter, where zeros throughout would leave it no variance.
  Index declare_normals(const Vector& start);

 private:
  RowMatrix fixed_map_;
  Vector windows_;
  std::vector<int> half_widths_;
  Index amplitude_ = 0;
};

/// The entry for an axis of a setting that is given once, once for each group of axes, or once for each axis.
template <class Number>
Number on_axis(const std::vector<Number>& setting, const Geometry& geometry, int axis) {
  return setting[setting.size() == 1 ? 0 : (std::ssize(setting) == geometry.axes() ? axis : geometry.group(axis))];
}

}  // namespace ggpcm
