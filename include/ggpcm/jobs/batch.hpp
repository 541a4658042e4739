// Long jobs under a scheduler: when to save, and when to stop.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

#include "ggpcm/parallel/communicator.hpp"

namespace ggpcm {

/// Times are in seconds.
struct BatchOptions {
  double time_limit = 0;          ///< stop with a checkpoint before this much has passed since `start`; 0 for never
  double checkpoint_every = 600;  ///< 0 saves after every step
  bool resume = false;            ///< continue from the checkpoint, if there is one
  std::function<bool()> stop_requested;  ///< asked after each step; true on any rank stops the job with a checkpoint
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
};

[[nodiscard]] inline std::string checkpoint_path(const std::string& output) { return output + ".checkpoint"; }

/// Seconds from [DAYS-]HH:MM:SS or MM:SS, as SLURM prints them. Throws InputError.
[[nodiscard]] double parse_duration(const std::string& text);

/// Watches the clock and the stop request between the steps of a job.
class Pacer {
 public:
  Pacer(const Communicator& comm, const BatchOptions& options);

  /// Calls `save` if a checkpoint is due or the job must stop, and returns whether it may go on. It stops when two more
  /// of its longest steps and a save might pass the time limit. Collective.
  [[nodiscard]] bool after_step(const std::function<void()>& save);
  /// Whether the job should give up the step that it is in, to stop in time. For this rank alone.
  [[nodiscard]] bool must_stop() const;
  /// Since the start.
  [[nodiscard]] double seconds() const;

 private:
  /// Whether a stop is asked for, or work of so many more seconds and a save might pass the time limit.
  [[nodiscard]] bool must_stop_before(double work) const;

  const Communicator& comm_;
  const BatchOptions& options_;
  double last_step_, last_save_;
  double longest_step_ = 0, longest_save_ = 0;
};

}  // namespace ggpcm
