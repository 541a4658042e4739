#pragma once

#include "ggpcm/inference/model.hpp"
#include "inference/fisher.hpp"
#include "inference/fit_state.hpp"

namespace ggpcm {

// How many blocks' worth of values stand for a large data set.
inline constexpr Index kCentreBlocks = 256, kJudgingBlocks = 1024;

/// What the stages of the structured and map methods share: the state, the engines and the observer. All is collective.
class Fitting {
 public:
  /// Of random numbers.
  enum Stream : std::uint8_t { kScores, kFixedSubset, kJudging, kSteps, kLaplace };
  /// Thrown, on every rank, when the observer stops the fit.
  struct Stopped {};

  Fitting(const Communicator& ranks, Log& messages, const Observations& data, const Layout& measured,
          const ModelSettings& chosen, const Record& resume, const Observer& observer);

  [[nodiscard]] Engine& engine() const { return other_engine_ ? *other_engine_ : *guide_; }
  [[nodiscard]] const std::string& engine_name() const { return engine_name_; }
  /// Gives curvatures and residuals, whichever engine learns.
  [[nodiscard]] BlocksEngine& guide() const { return *guide_; }
  [[nodiscard]] int iteration() const { return static_cast<int>(state.history.size()); }
  [[nodiscard]] bool is_map() const { return settings.method == "map"; }
  /// Of one stage.
  [[nodiscard]] int most_iterations() const;
  [[nodiscard]] ProcessFamily family_of(const Candidate& candidate) const {
    return {settings, layout, candidate.structure};
  }

  /// A subset of about so many blocks, unless that is most of the data.
  [[nodiscard]] Request subset(Index blocks, std::uint64_t key, bool gradient = true) const;
  [[nodiscard]] double share_of(const Request& request) const;
  /// A gain that is not worth more work: so many nats on a subset, or on each few thousand values of all the data.
  [[nodiscard]] double tolerance_for(const Request& request, double nats) const;
  [[nodiscard]] Fisher fisher(const ProcessFamily& family, const Vector& parameters, const std::vector<Index>& indices,
                              Index scores) const;

  /// Neighbours are chosen again only for a metric that differs enough to pay for it.
  void follow_metric(const Process& process);
  /// Goes on with the blocks engine.
  void leave_grid();
  void begin(const std::string& stage);
  /// Ends an iteration.
  void report(double objective);

  const Communicator& comm;
  Log& log;
  const Layout& layout;
  const ModelSettings& settings;
  Random random;
  FitState state;

 private:
  void adapt_engines();

  const Observer& observer_;
  std::string engine_name_;
  std::unique_ptr<BlocksEngine> guide_;
  std::unique_ptr<Engine> other_engine_;
};

}  // namespace ggpcm
