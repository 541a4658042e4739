#pragma once

#include <memory>
#include <vector>

#include "ggpcm/kernels/covariance.hpp"

namespace ggpcm {

/// A complex number on the tape.
struct ComplexReal {
  Real real, imaginary;
};
inline ComplexReal operator+(ComplexReal a, ComplexReal b) { return {a.real + b.real, a.imaginary + b.imaginary}; }
inline ComplexReal operator-(ComplexReal a, ComplexReal b) { return {a.real - b.real, a.imaginary - b.imaginary}; }
inline ComplexReal operator-(ComplexReal a) { return {-a.real, -a.imaginary}; }
inline ComplexReal operator*(Real a, ComplexReal b) { return {a * b.real, a * b.imaginary}; }
inline ComplexReal operator*(ComplexReal a, ComplexReal b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}
inline ComplexReal reciprocal(ComplexReal a) {
  return 1 / (a.real * a.real + a.imaginary * a.imaginary) * ComplexReal{a.real, -a.imaginary};
}

/// Adds Re[residue_ik exp(location r)] to K_ik(r) at r >= 0, for some consecutive rows i and every k.
struct Pole {
  ComplexReal location;  ///< with a negative real part
  int first_row = 0;
  std::vector<ComplexReal> residues;  ///< at (i - first_row) N + k
};

/// A covariance on one axis with a rational spectrum and simple poles. At r < 0 it is K_ki(-r).
[[nodiscard]] std::shared_ptr<const Term> make_pole_term(int outputs, const std::vector<Pole>& poles);

}  // namespace ggpcm
