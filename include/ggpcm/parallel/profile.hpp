#pragma once

#include <chrono>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ggpcm/parallel/communicator.hpp"

namespace ggpcm {

/// Adds to one of this process's named counters, such as "blocks.values" or "mpi.bytes".
void add_to_counter(std::string_view name, double amount);
[[nodiscard]] double counter(std::string_view name);
void reset_counters();

/// Adds its lifetime to the counter "seconds.NAME".
class PhaseTimer {
 public:
  explicit PhaseTimer(std::string_view name) : name_("seconds." + std::string(name)) {}
  PhaseTimer(const PhaseTimer&) = delete;
  PhaseTimer& operator=(const PhaseTimer&) = delete;
  ~PhaseTimer() { add_to_counter(name_, seconds()); }
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::string name_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

[[nodiscard]] double peak_memory_bytes();

/// Every counter, and "memory.peak_bytes", with its value on each rank. Collective.
[[nodiscard]] std::map<std::string, std::vector<double>> gather_counters(const Communicator& comm);

}  // namespace ggpcm
