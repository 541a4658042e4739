#pragma once

#include <chrono>
#include <functional>

#include "ggpcm/engines/engine.hpp"

namespace ggpcm {

/// Carries Request::interrupted from the rank on which it comes true to all the others.
class Interruption {
 public:
  /// The communicator must outlive this.
  explicit Interruption(const Communicator& comm, std::function<bool()> interrupted = {})
      : comm_(comm), interrupted_(std::move(interrupted)) {}

  /// Whether it has been true on this rank.
  [[nodiscard]] bool seen_here() { return seen_ = seen_ || (interrupted_ && interrupted_()); }
  /// Throws Interrupted if it has been true on any. Collective.
  void check() {
    if (interrupted_ && comm_.any(seen_here())) throw Interrupted();
  }

  /// Calls step() until it returns false. Ranks may take different numbers of steps, and check a few times a second.
  /// Collective.
  template <class Step>
  void repeat(Step step) {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::milliseconds kBetweenChecks(300);
    bool more = true;
    do {
      const auto next_check = interrupted_ ? Clock::now() + kBetweenChecks : Clock::time_point::max();
      while (more && !seen_here() && Clock::now() < next_check) more = step();
      check();
    } while (interrupted_ && comm_.any(more));
  }

 private:
  const Communicator& comm_;
  std::function<bool()> interrupted_;
  bool seen_ = false;
};

}  // namespace ggpcm
