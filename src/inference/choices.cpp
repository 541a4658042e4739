#include "inference/choices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

namespace ggpcm {
namespace {

void check_choice(const char* flag, const std::string& value, const std::vector<std::string>& choices) {
  if (std::ranges::find(choices, value) != choices.end()) return;
  throw InputError(fmt::format("{} is '{}'; choose from {}", flag, value, fmt::join(choices, ", ")));
}

}  // namespace

void check_engine(const std::string& engine) { check_choice("--engine", engine, {"auto", "dense", "blocks", "grid"}); }

void check_choices(const ModelSettings& settings) {
  check_choice("--method", settings.method, {"structured", "map", "mean-field"});
  check_choice("--trend", settings.trend, {"auto", "none", "constant", "linear"});
  check_engine(settings.engine);
}

}  // namespace ggpcm
