#pragma once

#include <array>

#include "ggpcm/jobs/score.hpp"

namespace ggpcm::command {

/// The scores, by their names in tables and in JSON.
inline constexpr std::array<std::pair<const char*, double Scores::*>, 7> kScoreColumns = {{
    {"rmse", &Scores::rmse},
    {"mae", &Scores::mae},
    {"smse_train", &Scores::smse_train},
    {"smse_test", &Scores::smse_test},
    {"log_density", &Scores::log_density},
    {"crps", &Scores::crps},
    {"coverage", &Scores::coverage},
}};

}  // namespace ggpcm::command
