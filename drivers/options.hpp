// A subcommand's options, as a table that serves both the command line and decks.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace ggpcm::command {

struct Option {
  enum class Kind : std::uint8_t { flag, value, list, files };  ///< files are several words, not split at commas
  std::string name;                                             ///< of the long flag, and the key in a deck
  std::string placeholder;
  std::string help;
  Kind kind = Kind::value;
  /// Takes one value, or one item of a list. Throws InputError if it is unfit.
  std::function<void(const std::string&)> take;
  std::string heading;      ///< in the help
  std::string short_name;   ///< such as "-o"
  std::string rivals;       ///< a flag overrides the deck's value of every option that shares this name
  bool positional = false;  ///< given without its name on the command line
  bool is_path = false;     ///< in a deck, relative to the deck's folder
};

/// The targets must outlive the table. Numbers must be finite, and single numbers not negative.
class Options {
 public:
  /// The heading of the options added from now on.
  void heading(const std::string& text) { heading_ = text; }

  Option& add(const std::string& name, const std::string& placeholder, const std::string& help, Option::Kind kind,
              std::function<void(const std::string&)> take);
  Option& flag(const std::string& name, const std::string& help, bool& target);
  /// T is std::string, int, std::int64_t, std::uint64_t, double, or a vector of std::string, int or double.
  template <class T>
  Option& add(const std::string& name, const std::string& placeholder, const std::string& help, T& target);
  Option& path(const std::string& name, const std::string& placeholder, const std::string& help, std::string& target);
  /// A path that is given without a flag.
  Option& positional(const std::string& name, const std::string& help, std::string& target);
  /// One path or more.
  Option& files(const std::string& name, const std::string& help, std::string& first, std::vector<std::string>& more);

  [[nodiscard]] const std::vector<Option>& all() const { return options_; }

 private:
  std::string heading_ = "Options";
  std::vector<Option> options_;
};

}  // namespace ggpcm::command
