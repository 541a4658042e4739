#pragma once

#include <chrono>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ggpcm/parallel/communicator.hpp"

namespace ggpcm {

/// One rank's named totals, such as "blocks.values" or "mpi.bytes".
class Counters {
 public:
  using Totals = std::map<std::string, double, std::less<>>;

  void add(std::string_view name, double amount);
  /// 0 if nothing was added.
  [[nodiscard]] double get(std::string_view name) const;
  void reset() { totals_.clear(); }
  [[nodiscard]] const Totals& all() const { return totals_; }

 private:
  Totals totals_;
};

/// The counters of every Communicator and PhaseTimer that was given none. The next three functions act on them.
[[nodiscard]] Counters& process_counters();
void add_to_counter(std::string_view name, double amount);
[[nodiscard]] double counter(std::string_view name);
void reset_counters();

/// Adds its lifetime to the counter "seconds.NAME".
class PhaseTimer {
 public:
  PhaseTimer(Counters& counters, std::string_view name) : counters_(counters), name_("seconds." + std::string(name)) {}
  explicit PhaseTimer(std::string_view name) : PhaseTimer(process_counters(), name) {}
  PhaseTimer(const PhaseTimer&) = delete;
  PhaseTimer& operator=(const PhaseTimer&) = delete;
  ~PhaseTimer() { counters_.add(name_, seconds()); }
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  Counters& counters_;
  std::string name_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

[[nodiscard]] double peak_memory_bytes();

/// Each of comm's counters, and "memory.peak_bytes", with its value on each rank. Collective.
[[nodiscard]] std::map<std::string, std::vector<double>> gather_counters(const Communicator& comm);

}  // namespace ggpcm
