#include "report.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace ggpcm::command {

void Report::add_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t c = 0; c < row.size(); ++c) widths[c] = std::max(widths[c], row[c].size());
  }
  for (const auto& row : rows) {
    text += fmt::format("{:<{}}", row[0], widths[0]);
    for (std::size_t c = 1; c < row.size(); ++c) text += fmt::format("  {:>{}}", row[c], widths[c]);
    text += '\n';
  }
}

std::string Report::json() const {
  using Json = nlohmann::ordered_json;
  Json object = Json::object();
  for (const auto& [path, value] : fields) {
    Json* place = &object;
    for (const std::string& key : path) place = &(*place)[key];
    std::visit([&](const auto& alternative) { *place = alternative; }, value);
  }
  return object.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string brief(double value) { return std::isnan(value) ? "-" : fmt::format("{:.4g}", value); }

}  // namespace ggpcm::command
