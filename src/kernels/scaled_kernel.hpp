#pragma once

#include "kernels/parameters.hpp"

namespace ggpcm {

/// A kernel whose parts each have their own lengths and rotation.
class ScaledKernel : public Kernel {
 public:
  [[nodiscard]] std::vector<std::string> limits_reached(const Vector& parameters) const override;

 protected:
  ScaledKernel(const KernelSettings& settings, const Layout& layout)
      : Kernel(layout.axes, layout.outputs), geometry_(settings, layout) {}
  [[nodiscard]] const Geometry& geometry() const { return geometry_; }

  /// Declares the parameters of a scale, around a typical length for each group of axes. It
  /// may grow to `headroom` times the usual bound. Scales, like mixing matrices, are numbered in order of declaration.
  void declare_scale(std::vector<double> typical, double headroom = 1);
  /// The typical lengths of part `number` of `count`, which spread out between the shortest and the longest.
  [[nodiscard]] std::vector<double> rung(int number, int count) const;
  [[nodiscard]] Reals lengths(int scale, const Reals& parameters) const;
  /// U, row by row.
  [[nodiscard]] Reals map(int scale, const Reals& parameters) const;

  /// Declares an N x M mixing matrix B whose rows have a mean square norm near `variance`.
  /// At the start, column j weighs most on the outputs i with (i - first_column - j) mod `period` = 0.
  void declare_mixing(int columns, double variance, int first_column, int period);
  /// B_ij at i + N j.
  [[nodiscard]] Reals mixing(int number, const Reals& parameters) const;
  /// The prior standard deviation of the entries of a mixing matrix.
  [[nodiscard]] Real mixing_size(int number, const Reals& parameters) const;

  /// size exp(parameter), kept far from overflow.
  [[nodiscard]] static Real positive(double size, Real parameter) { return size * exp(soft_clamp(parameter, -25, 8)); }

 private:
  struct Scale {
    std::vector<double> typical;
    double headroom;
    Index first;
  };
  struct Mixing {
    int columns;
    double size;
    Index amplitude, entries;
  };
  Geometry geometry_;
  std::vector<Scale> scales_;
  std::vector<Mixing> mixings_;
};

/// The setting if it was given, or else the default.
inline int given_or(int setting, int standard) { return setting > 0 ? setting : standard; }

}  // namespace ggpcm
