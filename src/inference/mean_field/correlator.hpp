#pragma once

#include <array>
#include <vector>

#include "inference/mean_field/midpoints.hpp"

namespace ggpcm::mean_field {

/// The three derivatives of the part of sum_n w_n E f(t_n)^2 that the inducing points carry:
///   sum_i sum_jl sum_mn sum_zw H_i[jm, ln] X[jz, lw] (pi / L) exp(-c (z - w + m - n)^2 / 2) psi_i[z + w + m + n].
/// It is linear in each of the filters' second moments H, the excitations' X and the spread density psi. For each
/// midpoint z + w, the sum over m + n is a matrix product with a window of psi, and that over m - n is separable.
/// H holds one symmetric (M taps) x (M taps) matrix for each column of psi, side by side. Each call covers the part of
/// the band that this rank stores, and none communicates.
class Correlator {
 public:
  explicit Correlator(const Lattice& lattice);

  /// Sets the band to the derivative in X: the data's share of the excitations' precision.
  void by_excitations(const Matrix& density, const Matrix& moments, BlockTridiagonal& band) const;
  /// The derivative in H: the data's share of the filters' precision.
  [[nodiscard]] Matrix by_filters(const Matrix& density, const BlockTridiagonal& x) const;
  /// The derivative in psi: the field that interpolates to E f(t)^2.
  [[nodiscard]] Matrix by_density(const Matrix& moments, const BlockTridiagonal& x) const;

 private:
  /// The sums m + n and differences m - n that are odd on the same axes. Only these occur together.
  struct Parity {
    std::vector<Index> sums;         // as offsets among the half steps
    std::vector<Index> differences;  // as numbers in differences_
  };
  /// Where a pair of taps (m, n) lies in the packed form.
  struct Place {
    int parity, sum, difference;
  };
  /// For each parity, (differences, latent pairs) x (sums, columns of psi).
  using Packed = std::vector<Matrix>;

  [[nodiscard]] Packed zeros(Index channels) const;
  [[nodiscard]] Packed pack(const Matrix& moments) const;
  template <class Visit>
  void for_each_moment(Index channels, const Visit& visit) const;
  template <class Visit>
  void for_each_weight(const Parity& parity, const Midpoints& midpoints, Range tile, Index channels,
                       const Visit& visit) const;
  template <class Visit>
  void for_each_difference(const Parity& parity, Index columns, const Visit& visit) const;
  /// Gathers X and sums over z - w: (differences, latent pairs) x midpoints.
  [[nodiscard]] Matrix smooth_band(const BlockTridiagonal& x, const Midpoints& midpoints, Range tile) const;
  [[nodiscard]] Matrix rows_of(const Parity& parity, const Matrix& smoothed) const;
  /// exp(-c (z - w + m - n)^2 / 2) on one axis: (m - n) x (z - w), for z - w from -limit to limit in steps of two.
  [[nodiscard]] ConstMatrixRef smoother(int axis, Index limit) const;

  const Lattice& lattice_;
  Index taps_, latent_pairs_;  // the pairs j >= l
  Box differences_;
  std::vector<Parity> parities_;
  std::vector<Place> places_;
  std::array<std::array<Matrix, 2>, kAxes> smoothers_;  // for even and for odd z - w
};

}  // namespace ggpcm::mean_field
