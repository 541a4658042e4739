#pragma once

#include <memory>
#include <vector>

#include "ggpcm/kernels/covariance.hpp"

namespace ggpcm {

/// Gaussian bumps on a lattice, on an optional carrier:
///   K(r) = Re[ exp(2 pi i carrier.r) sum_d A_d exp(-|U r - spacing d|^2 / 2) ],   d_a in -half_width_a..half_width_a.
/// Lattice points are numbered with the first axis fastest. K is a covariance if A is an autocorrelation.
struct Bumps {
  int outputs = 1;
  std::vector<int> half_width;  ///< per axis; may be 0
  std::vector<double> spacing;  ///< of the lattice, per axis, in bump widths; at most 1.5; empty for 1
  Reals map;                    ///< U, axes x axes, row by row
  Reals carrier;                ///< per axis; empty for none
  Reals real;                   ///< Re A_d(i, k) at d + points (i N + k)
  Reals imaginary;              ///< Im A_d(i, k), only with a carrier
  Reals delays;                 ///< per output, along the first axis: K_ik(r) becomes K_ik(r - delay_i + delay_k)
};
[[nodiscard]] std::shared_ptr<const Term> make_bump_term(const Bumps& bumps);

/// An N x M matrix C_m at each lattice point m in -W..W, first axis fastest: C_m(i, j) is at i + N (j + M m).
struct Taps {
  int rows = 1;                 ///< N
  int columns = 1;              ///< M
  std::vector<int> half_width;  ///< W, per axis
  Reals real;
  Reals imaginary;  ///< empty for real taps
};

/// A_d = sum_m C_{m+d} C_m^H. Sets outputs, half_width (2 W), real and imaginary; the rest is the caller's.
[[nodiscard]] Bumps autocorrelate(const Taps& taps);

/// The product of 2 half_width + 1 over the axes.
[[nodiscard]] Index lattice_points(const std::vector<int>& half_width);
/// The coordinates of a numbered lattice point.
[[nodiscard]] std::vector<int> lattice_point(const std::vector<int>& half_width, Index number);

}  // namespace ggpcm
