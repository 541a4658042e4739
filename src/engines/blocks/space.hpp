#pragma once

#include <array>
#include <cstdint>

#include "ggpcm/data/layout.hpp"

namespace ggpcm {

using Place = std::array<double, kMaxAxes>;

/// Coordinates in which distance follows a kernel's metric, in units of about the data's spacing.
class SearchSpace {
 public:
  /// The metric is rounded, so that rounding errors in it cannot change any ordering or neighbour.
  SearchSpace(const Layout& layout, const Matrix& metric);
  /// The same scale for the spacing of every axis.
  explicit SearchSpace(const Layout& layout) : SearchSpace(layout, layout.spacing.cwiseInverse().asDiagonal()) {}

  [[nodiscard]] int axes() const { return static_cast<int>(map_.rows()); }
  [[nodiscard]] const Matrix& map() const { return map_; }
  /// The data lie between 0 and size() on each axis.
  [[nodiscard]] const Place& size() const { return size_; }
  [[nodiscard]] Place place(const double* x) const;
  /// The position along a Z-order curve through the data.
  [[nodiscard]] std::uint64_t morton(const double* x) const;

 private:
  Matrix map_;
  Place origin_{}, size_{};
};

}  // namespace ggpcm
