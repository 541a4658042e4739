#pragma once

#include <memory>

#include "ggpcm/kernels/covariance.hpp"

namespace ggpcm {

/// White excitations smoothed by a Gaussian filter whose width depends on the output:
///   H_ij(t) = B_ij prod_a (2 / (pi v_ia))^(1/4) exp(-u_a^2 / v_ia) sqrt|det U|,     u = U t,
///   K_ik(r) = (B B^T)_ik prod_a (v_ia v_ka / m_ika^2)^(1/4) exp(-u_a^2 / (2 m_ika)),   m_ika = (v_ia + v_ka) / 2.
struct SmoothedMixing {
  int outputs = 1;
  Reals map;      ///< U, axes x axes, row by row
  Reals mixing;   ///< B_ij at i + N j
  Reals squared;  ///< the squared width v_ia at a + axes i
};
[[nodiscard]] std::shared_ptr<const Term> make_smoothed_term(const SmoothedMixing& mixing);

}  // namespace ggpcm
