// The expected information of complete data is the sum over frequencies of tr(Q S_a Q S_b) / 2, and each term is the
// covariance of Re(p^H S_a q) for independent p and q with covariance Q = S^-1. Observed data are given the share of it
// that they have of the torus's entries.
#pragma once

#include "engines/grid/filled_data.hpp"

namespace ggpcm::grid {

/// Likelihood::scores. A row sums a few random frequencies, of which every octave has some, counted from 0 and from
/// each carrier. Collective.
[[nodiscard]] RowMatrix draw_scores(const Torus& torus, Log& log, FilledData& data, const Process& process,
                                    const Vector& noise, const Request& request, const Random& random);

}  // namespace ggpcm::grid
