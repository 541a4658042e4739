#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace ggpcm::command {

/// The exit status of a job that stopped early with a checkpoint (EX_TEMPFAIL).
inline constexpr int kStoppedEarly = 75;

/// What a subcommand has to say on standard output, both for a person and as JSON.
struct Report {
  /// A NaN becomes null.
  using Value =
      std::variant<bool, int, std::int64_t, double, std::string, std::vector<double>, std::vector<std::string>>;
  /// The keys that lead to a value through nested objects.
  using Path = std::vector<std::string>;

  std::string text;
  int status = 0;
  std::vector<std::pair<Path, Value>> fields;

  void put(const std::string& key, Value value) { fields.emplace_back(Path{key}, std::move(value)); }
  void put_under(Path path, const std::string& key, Value value) {
    path.push_back(key);
    fields.emplace_back(std::move(path), std::move(value));
  }
  void add_line(const std::string& line) { text += line + '\n'; }
  /// Adds aligned columns to the text, the first to the left and the others to the right.
  void add_table(const std::vector<std::vector<std::string>>& rows);

  [[nodiscard]] std::string json() const;
};

/// Four significant digits, or a dash for NaN.
[[nodiscard]] std::string brief(double value);

}  // namespace ggpcm::command
