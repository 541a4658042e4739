#pragma once

#include <memory>

#include "ggpcm/engines/prediction.hpp"
#include "inference/mean_field/state.hpp"

namespace ggpcm::mean_field {

/// Infers q(x) from the data, with the filters of `state`. The communicator and the data must outlive the result.
/// Collective.
[[nodiscard]] std::unique_ptr<Predictor> make_predictor(const Communicator& comm, const Observations& data,
                                                        const Layout& layout, const State& state);

/// A draw of the filters from q, laid out as by mean_filters.
[[nodiscard]] Matrix draw_filters(const State& state, const Random& random);

}  // namespace ggpcm::mean_field
