// The names that settings may take. Each check throws InputError for any other.
#pragma once

#include <string>

#include "ggpcm/inference/model.hpp"

namespace ggpcm {

void check_engine(const std::string& engine);
/// What `learn_from` allows, of so many values.
[[nodiscard]] Index most_values_to_learn_from(Index values, const std::string& learn_from);
/// The method, the trend, the engine and `learn_from`.
void check_choices(const ModelSettings& settings);

}  // namespace ggpcm
