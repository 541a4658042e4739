// The names that settings may take. Each check throws InputError for any other.
#pragma once

#include <string>

#include "ggpcm/inference/model.hpp"

namespace ggpcm {

void check_engine(const std::string& engine);
/// The method, the trend and the engine.
void check_choices(const ModelSettings& settings);

}  // namespace ggpcm
