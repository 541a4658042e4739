#pragma once

#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

namespace ggpcm {

/// Messages for the user. Give it a stream on one rank only; on the others it just remembers the warnings.
class Log {
 public:
  explicit Log(std::FILE* stream = nullptr) : stream_(stream) {}
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  ~Log() { clear_progress(); }

  void note(const std::string& text);
  /// Prints and keeps the warning, unless it repeats an earlier one.
  void warn(const std::string& text);
  /// Rewrites one line on a terminal; in a file, adds a line every few seconds.
  void progress(const std::string& text);
  void clear_progress();

  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  std::FILE* stream_;
  std::vector<std::string> warnings_;
  std::chrono::steady_clock::time_point last_progress_ = std::chrono::steady_clock::now();
  bool line_open_ = false;
};

}  // namespace ggpcm
