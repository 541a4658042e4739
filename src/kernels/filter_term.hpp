#pragma once

#include "ggpcm/kernels/bump_term.hpp"

namespace ggpcm {

/// For bumps = autocorrelate(taps), the filters
///   H(t) = (2 / pi)^(K/4) sqrt|det U| exp(2 pi i carrier.t) sum_m C_m exp(-|U t - spacing m|^2),
/// of which K(r) is the integral of H(t + r) H(t)^T. With a carrier, Re H and Im H act on separate excitations.
class Filters {
 public:
  /// The bumps' heights are not read. diag(own) is N further columns of C_0.
  Filters(const Bumps& bumps, const Taps& taps, const Reals& own = {});
  /// As Term::filters.
  [[nodiscard]] Matrix at(const ConstMatrixRef& points) const;

 private:
  [[nodiscard]] Matrix undelayed(const ConstMatrixRef& points) const;

  std::vector<int> half_width_;
  std::vector<double> spacing_;
  Reals map_;
  Vector carrier_, delays_, real_, imaginary_;
  Matrix own_;
};

/// The bump term, which also knows its filters.
[[nodiscard]] std::shared_ptr<const Term> make_filter_term(const Bumps& bumps, const Taps& taps);

}  // namespace ggpcm
