// The thesis's variational inference for its Model 5, in linear time. These are what fit_model, load_posterior and
// plan_fit call when the method is "mean-field".
#pragma once

#include "ggpcm/inference/model.hpp"

namespace ggpcm {

[[nodiscard]] FitResult fit_mean_field(const Communicator& comm, Log& log, const Observations& data,
                                       const Layout& layout, const ModelSettings& settings, const Record& resume,
                                       const Observer& observer);
[[nodiscard]] std::unique_ptr<Posterior> load_mean_field(const Layout& layout, const ModelSettings& settings,
                                                         const Record& state);
[[nodiscard]] FitPlan plan_mean_field(const Layout& layout, const ModelSettings& settings, int ranks);

}  // namespace ggpcm
