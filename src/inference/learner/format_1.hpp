// What the state in a model file of format 1 means. Nothing here may change.
#pragma once

#include "inference/learner/process_family.hpp"

namespace ggpcm::learner {

[[nodiscard]] inline bool is_format_1(const Record& state) { return !state.has("noise_floor"); }

/// In today's parameters.
struct Format1 {
  Candidate mean;
  std::function<std::vector<Vector>(int count)> draws;
  Matrix probes;  ///< widened, as the bands were
};
[[nodiscard]] Format1 read_format_1(const Layout& layout, const ModelSettings& settings, const Record& state);

}  // namespace ggpcm::learner
