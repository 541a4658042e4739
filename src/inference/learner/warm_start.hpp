#pragma once

#include "inference/learner/data_summary.hpp"
#include "inference/learner/process_family.hpp"

namespace ggpcm::learner {

/// The plainest model, started from the summary alone.
[[nodiscard]] Candidate cold_start(const ModelSettings& settings, const Layout& layout, const DataSummary& summary);

/// The earlier fit's lines, delays, filters and parameters, as far as the present settings and layout have a place for
/// them. Every rung is back, since more data may need it.
[[nodiscard]] Candidate warm_start(const WarmStart& earlier, const ModelSettings& settings, const Layout& layout,
                                   const DataSummary& summary);

}  // namespace ggpcm::learner
