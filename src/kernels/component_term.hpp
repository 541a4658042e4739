#pragma once

#include "ggpcm/kernels/bump_term.hpp"

namespace ggpcm {

/// The filter term with the taps C_m = B F_m, and a bump of its own for each output.
struct MixedFilter {
  Taps mixing;    ///< B: N x M, at one point; complex with a carrier
  Taps filter;    ///< F_m: M x M; with no entries it is the identity, at one point
  Reals own;      ///< per output, the standard deviation of its own bump; or empty
  Reals map;      ///< as in Bumps
  Reals carrier;  ///< as in Bumps
  Reals delays;   ///< as in Bumps
};
[[nodiscard]] std::shared_ptr<const Term> make_component_term(const MixedFilter& component);

}  // namespace ggpcm
