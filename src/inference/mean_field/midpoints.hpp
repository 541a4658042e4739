// A product of Gaussians at z and w is a Gaussian at their midpoint, so the band is walked by mu = z + w and z - w.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "inference/mean_field/lattice.hpp"

namespace ggpcm::mean_field {

/// The midpoints of the entries that one rank stores.
class Midpoints {
 public:
  Midpoints(const Lattice& lattice, Range sheets) : lattice_(lattice), sheets_(sheets), box_(lattice.midpoints) {
    const int a = lattice.long_axis;
    first_[a] = 2 * sheets.begin;
    box_.size[a] = sheets.size() > 0 ? std::min(box_.size[a], 2 * sheets.end - 1 + lattice.reach[a]) - first_[a] : 0;
  }

  [[nodiscard]] Index count() const { return box_.count(); }
  [[nodiscard]] const Box& box() const { return box_; }
  [[nodiscard]] const Point& first() const { return first_; }
  [[nodiscard]] Point operator[](Index k) const {
    const Point p = box_.point(k);
    return {p[0] + first_[0], p[1] + first_[1], p[2] + first_[2]};
  }

  /// On each axis, z - w runs from minus this to plus this in steps of two.
  [[nodiscard]] Point limits(const Point& mu) const {
    Point limit;
    for (int a = 0; a < kAxes; ++a) {
      limit[a] = std::min({lattice_.reach[a], mu[a], lattice_.midpoints.size[a] - 1 - mu[a]});
      limit[a] -= (limit[a] + mu[a]) % 2;
    }
    return limit;
  }

  /// Calls visit(k, z, w) for the stored entries, where k counts all the differences of limits(mu), first axis fastest.
  template <class Visit>
  void for_each_entry(const Point& mu, const Visit& visit) const {
    const Point limit = limits(mu);
    const int a = lattice_.long_axis;
    Index k = 0;
    Point z, w;
    for (z[2] = (mu[2] - limit[2]) / 2; 2 * z[2] <= mu[2] + limit[2]; ++z[2]) {
      for (z[1] = (mu[1] - limit[1]) / 2; 2 * z[1] <= mu[1] + limit[1]; ++z[1]) {
        for (z[0] = (mu[0] - limit[0]) / 2; 2 * z[0] <= mu[0] + limit[0]; ++z[0], ++k) {
          w = {mu[0] - z[0], mu[1] - z[1], mu[2] - z[2]};
          if (sheets_.contains(std::min(z[a], w[a]))) visit(k, z, w);
        }
      }
    }
  }

 private:
  const Lattice& lattice_;
  Range sheets_;
  Box box_;
  Point first_{};
};

}  // namespace ggpcm::mean_field
