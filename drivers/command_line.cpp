#include <CLI/CLI.hpp>

#include "arguments.hpp"
#include "ggpcm/parallel/errors.hpp"

namespace ggpcm::command {
namespace {

std::string flag_of(const Option& option) { return option.positional ? option.name : "--" + option.name; }

void declare(CLI::App& app, const Option& option) {
  const std::string names = (option.short_name.empty() ? "" : option.short_name + ",") + flag_of(option);
  CLI::Option* added = option.kind == Option::Kind::flag ? app.add_flag(names) : app.add_option(names);
  added->description(option.help)->type_name(option.placeholder)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  if (option.kind == Option::Kind::files) {
    added->expected(1, -1)->allow_extra_args();
  } else if (option.positional) {
    added->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  }
  if (!option.positional) added->group(option.heading);
}

/// In `score --on test.csv model.h5`, the flag's list of files has swallowed the first argument.
void restore_positional(const Options& options, Values& values) {
  const auto positional = std::ranges::find(options.all(), true, &Option::positional);
  for (const Option& option : options.all()) {
    if (positional == options.all().end() || values.contains(positional->name)) return;
    if (option.kind != Option::Kind::files || !values.contains(option.name) || values[option.name].size() < 2) continue;
    values[positional->name] = {values[option.name].back()};
    values[option.name].pop_back();
  }
}

}  // namespace

Arguments parse_command_line(int argc, const char* const* argv, const std::vector<Usage>& usages,
                             const std::string& version) {
  CLI::App app("Gaussian-process regression that learns its kernel.", "ggpcm");
  app.set_version_flag("--version", "ggpcm " + version);
  app.require_subcommand(0, 1);
  app.footer("Exit status: 0 done, 2 bad usage or input, 75 stopped early with a checkpoint, 1 anything else.");
  for (const Usage& usage : usages) {
    CLI::App* subcommand = app.add_subcommand(usage.name, usage.summary);
    for (const Option& option : usage.options.all()) declare(*subcommand, option);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return {.reply = app.help()};
  } catch (const CLI::CallForVersion&) {
    return {.reply = app.version() + '\n'};
  } catch (const CLI::ParseError& error) {
    throw InputError(std::string(error.what()) + "; see --help");
  }

  const auto chosen = std::ranges::find_if(usages, [&](const Usage& usage) { return app.got_subcommand(usage.name); });
  if (chosen == usages.end()) throw InputError("name a subcommand, such as fit or predict; see --help");
  Arguments arguments{static_cast<int>(chosen - usages.begin())};
  for (const Option& option : chosen->options.all()) {
    for (const std::string& text : app.get_subcommand(chosen->name)->get_option(flag_of(option))->results()) {
      std::vector<std::string>& values = arguments.values[option.name];
      const bool single = option.kind != Option::Kind::list && option.kind != Option::Kind::files;
      if (single) values.clear();  // the last of a repeated flag counts
      for (const std::string& item : option.kind == Option::Kind::list ? split_list(text) : std::vector{text}) {
        values.push_back(item);
      }
    }
  }
  restore_positional(chosen->options, arguments.values);
  return arguments;
}

}  // namespace ggpcm::command
