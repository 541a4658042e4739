// What keeps a job from destroying its inputs or another job's work. All calls are collective.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ggpcm/parallel/communicator.hpp"
#include "ggpcm/parallel/log.hpp"

namespace ggpcm {

/// Throws InputError, before any work is spent, if `output` is empty or cannot be written, or if it or one of the
/// files that a job keeps beside it is among `inputs`.
void check_output(const Communicator& comm, const std::string& output, const std::vector<std::string>& inputs);

/// The sole right to write an output and its checkpoint. It is a lock on OUTPUT.lock, which ends with the process.
class OutputClaim {
 public:
  /// Checks the output, and throws InputError if another job has claimed it.
  OutputClaim(const Communicator& comm, Log& log, const std::string& output, const std::vector<std::string>& inputs);
  OutputClaim(OutputClaim&&) noexcept;
  ~OutputClaim();

  /// Before a fresh start: renames a fit's checkpoint, with a warning, and removes a prediction's.
  void clear_checkpoint() const;

 private:
  struct Lock;
  const Communicator& comm_;
  Log& log_;
  std::string output_;
  std::unique_ptr<Lock> lock_;
};

}  // namespace ggpcm
