// From the command line and a deck to the options' targets.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "options.hpp"

namespace ggpcm::command {

/// Values by the name of their option.
using Values = std::map<std::string, std::vector<std::string>>;

struct Usage {
  std::string name, summary;
  Options options;
};

struct Arguments {
  int subcommand = -1;  ///< an index into the usages
  Values values;
  std::string reply;  ///< the text of --help or --version; if there is one, nothing is to be run
};

/// Throws InputError.
[[nodiscard]] Arguments parse_command_line(int argc, const char* const* argv, const std::vector<Usage>& usages,
                                           const std::string& version);

/// The values in a TOML deck, with paths made relative to its folder. Throws InputError for an unknown key.
[[nodiscard]] Values parse_deck(const std::string& text, const std::string& path, const Usage& usage);

/// The items between commas.
[[nodiscard]] std::vector<std::string> split_list(const std::string& text);

/// Gives each option its values: from the flags or, failing that, from the deck.
void assign(const Options& options, const Values& flags, const Values& deck);

}  // namespace ggpcm::command
