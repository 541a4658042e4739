#include "jobs/warm_start.hpp"

#include <fmt/format.h>

namespace ggpcm {
namespace {

/// What must agree for one model's parameters to mean much the same in another.
std::map<std::string, std::string> defining_facts(const SavedModel& model) {
  std::vector<std::string> inputs, outputs;
  inputs.reserve(model.layout.axes);
  for (int a = 0; a < model.layout.axes; ++a) inputs.push_back(model.schema.inputs[model.scaling.input_of(a)].name);
  inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
  for (const int column : model.scaling.modelled_outputs()) outputs.push_back(model.schema.outputs[column].name);
  return {{"inputs", fmt::format("{}", fmt::join(inputs, ","))},
          {"outputs", fmt::format("{}", fmt::join(outputs, ","))},
          {"kernel", model.options.settings.kernel.name},
          {"log", model.options.log ? "on" : "off"},
          {"lonlat", model.options.lonlat ? "on" : "off"}};
}

}  // namespace

WarmStart read_warm_start(const Communicator& comm, const std::string& path, const SavedModel& model) {
  SavedModel earlier = read_model(comm, path);
  if (earlier.options.settings.method == "mean-field") {
    throw InputError(fmt::format("--start: '{}' was fitted by mean-field; give a structured or map model", path));
  }
  const auto now = defining_facts(model);
  for (const auto& [flag, value] : defining_facts(earlier)) {
    if (value == now.at(flag)) continue;
    throw InputError(fmt::format("--start: '{}' has --{} {}, but this fit has {}", path, flag, value, now.at(flag)));
  }
  Vector ratio(model.layout.axes);
  for (int a = 0; a < ratio.size(); ++a) ratio[a] = earlier.scaling.axes[a].scale / model.scaling.axes[a].scale;
  return {earlier.working_settings(), earlier.layout, std::move(earlier.result.state), ratio};
}

}  // namespace ggpcm
