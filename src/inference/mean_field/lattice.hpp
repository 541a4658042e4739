// The inducing points of the thesis's Model 5 (Bruinsma 2016), in lattice units. With the filter prior
//   k_h(t, t') = s2 exp(-alpha t^2 - alpha t'^2 - gamma (t - t')^2),    b = alpha + gamma,    rho = gamma / b,
// the excitations' points Z are whole numbers, and the filters' points are T_m = m / rho for m in -W..W. Then
//   f_i(t) = sum_j sum_m sum_z c_ij[m] g_j[z] sqrt(pi / (b + omega)) exp(-c (t - z - m)^2) + a small remainder,
// where g = Kx^-1 u_x, and c_ij[m] weighs the bump exp(-b (t - m)^2) in a filter. See docs/mean-field.md.
#pragma once

#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "ggpcm/data/layout.hpp"
#include "ggpcm/linalg/block_tridiagonal.hpp"

namespace ggpcm::mean_field {

inline constexpr int kAxes = 3;            ///< fewer axes are padded with axes of one point
inline constexpr double kBump = 0.25;      ///< b
inline constexpr double kSmoothing = 1.0;  ///< omega
inline constexpr double kResponse = kBump * kSmoothing / (kBump + kSmoothing);  ///< c
inline constexpr double kPi = std::numbers::pi;

/// exp(-rate distance^2), cut off before products of such numbers become subnormal and slow.
inline double gaussian(double rate, double distance) {
  const double exponent = rate * distance * distance;
  return exponent < 70 ? std::exp(-exponent) : 0;
}

using Point = std::array<Index, kAxes>;
using Position = std::array<double, kAxes>;

/// Points numbered with the first axis fastest.
struct Box {
  Point size = {1, 1, 1};

  [[nodiscard]] Index count() const { return size[0] * size[1] * size[2]; }
  [[nodiscard]] Index number(const Point& p) const { return p[0] + size[0] * (p[1] + size[1] * p[2]); }
  /// What a step along an axis adds to a point's number.
  [[nodiscard]] Index stride(int axis) const { return (axis > 0 ? size[0] : 1) * (axis > 1 ? size[1] : 1); }
  [[nodiscard]] Point point(Index n) const { return {n % size[0], n / size[0] % size[1], n / size[0] / size[1]}; }
};

/// The choices that do not depend on where the data lie.
struct Design {
  int outputs = 1;
  int latents = 1;
  Vector step;                  ///< per axis, in working units
  std::vector<int> half_width;  ///< W, per axis

  [[nodiscard]] int axes() const { return static_cast<int>(step.size()); }
  [[nodiscard]] Index pairs() const { return outputs * latents; }
  /// The filters' points, m + W.
  [[nodiscard]] Box taps() const;
};

/// A design laid over data. Replicates lie end to end along the longest axis, too far apart to interact. A sheet is the
/// points at one place on that axis. Fields cover the `held` sheets, which are all of them unless `around` narrows
/// them.
struct Lattice {
  /// Throws InputError if it would be absurdly large.
  Lattice(Design chosen, const Layout& layout);

  /// The same lattice, holding only the sheets within `distance` of these.
  [[nodiscard]] Lattice around(Range sheets, Index distance) const;

  /// A point's lattice coordinates.
  [[nodiscard]] Position position(const double* x, int replicate) const {
    Position t{};
    for (int a = 0; a < design.axes(); ++a) t[a] = (x[a] - origin[a]) / design.step[a];
    t[long_axis] += static_cast<double>(replicate * replicate_stride);
    return t;
  }
  /// Whether a point is near enough to its replicate's part of the lattice to feel it, and no other's.
  [[nodiscard]] bool reaches(const double* x, int replicate) const;
  /// The first of a point's M unknowns. Their numbering has the longest axis slowest, which makes the precision banded.
  [[nodiscard]] Index unknown(const Point& z) const { return z[0] * stride[0] + z[1] * stride[1] + z[2] * stride[2]; }
  /// The number of a held excitation point among `cells`.
  [[nodiscard]] Index cell(const Point& z) const { return cells.number(z) + cells.number(shift); }
  /// Calls visit(z) for the points of some sheets.
  template <class Visit>
  void for_each_point(Range sheets, const Visit& visit) const {
    Box box = points;
    box.size[long_axis] = sheets.size();
    for (Index n = 0; n < box.count(); ++n) {
      Point z = box.point(n);
      z[long_axis] += sheets.begin;
      visit(z);
    }
  }
  /// The numbers of the unknowns of some sheets.
  [[nodiscard]] Range unknowns(Range sheets) const {
    return {sheets.begin * stride[long_axis], sheets.end * stride[long_axis]};
  }
  /// What adding each m to a point adds to its number among `cells`.
  [[nodiscard]] std::vector<Index> tap_offsets() const;
  [[nodiscard]] BandShape band() const;

  Design design;
  Vector origin;  ///< of the excitation points, in working units
  Box points;     ///< Z
  Point margin{};
  Range held;
  Point shift{};  ///< from a point's coordinates to those among the cells: the margin, less the first sheet held
  Box cells;      ///< the held points and a margin: every z + m, and all that the data spread to
  Box halves;     ///< the same region in half steps
  Box midpoints;  ///< z + w, for z and w in Z
  Point reach{};  ///< the largest z - w that the precision couples
  Point stride{};
  int long_axis = 0;
  int replicates = 1;
  Index replicate_stride = 0;
};

/// Excitation points along each axis for one replicate; real numbers, so that absurd sizes cannot overflow.
[[nodiscard]] Vector points_per_axis(const Design& design, const Layout& layout);

}  // namespace ggpcm::mean_field
