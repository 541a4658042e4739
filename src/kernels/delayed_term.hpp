#pragma once

#include "ggpcm/kernels/covariance.hpp"

namespace ggpcm {

/// Any term with a delay for each output, along the first axis: K_ik(r) becomes K_ik(r - delay_i + delay_k).
[[nodiscard]] std::shared_ptr<const Term> make_delayed_term(std::shared_ptr<const Term> term, const Reals& delays);

}  // namespace ggpcm
