#pragma once

#include "ggpcm/kernels/bump_term.hpp"

namespace ggpcm {

/// The bump term, which also knows its filters. For bumps = autocorrelate(taps) they are
///   H(t) = (2 / pi)^(K/4) sqrt|det U| exp(2 pi i carrier.t) sum_m C_m exp(-|U t - spacing m|^2),
/// and K(r) is the integral of H(t + r) H(t)^T. With a carrier, Re H and Im H act on separate excitations.
/// If the bumps also hold the variances own_i^2 on the diagonal of A_0, diag(own) is N further columns of C_0.
[[nodiscard]] std::shared_ptr<const Term> make_filter_term(const Bumps& bumps, const Taps& taps, const Reals& own = {});

}  // namespace ggpcm
