#pragma once

#include "inference/learner/state.hpp"

namespace ggpcm::learner {

/// Whether the cost of a pass grows with the kernel's terms: off a lattice, on several axes, few lags are shared.
[[nodiscard]] inline bool terms_are_costly(const Layout& layout) { return layout.axes > 1 && !layout.on_lattice(); }

/// Structure::rungs for a new fit.
[[nodiscard]] int rungs_for(const ModelSettings& settings, const Layout& layout);

/// How the batch grows, and on which batches the proposals are tried.
class Schedule {
 public:
  /// Throws InputError for a bad `learn_from`.
  Schedule(const Layout& layout, const ModelSettings& settings);

  [[nodiscard]] Index first_batch(const ProcessFamily& family) const;
  [[nodiscard]] Index next_batch(Index batch) const;
  /// Whether learning could end on this batch.
  [[nodiscard]] bool may_be_last(Index batch) const { return batch >= least_; }
  [[nodiscard]] bool searches(const State& state) const { return state.doublings % 2 == 0 || may_be_last(state.batch); }
  /// How far to climb on this batch.
  [[nodiscard]] RoundLimits limits(const State& state, int most_steps) const;
  /// The gain that a climb within those limits may leave, in nats.
  [[nodiscard]] double slack(const State& state) const;
  /// Where terms are costly, a line or a filter about doubles the cost of a pass. Under `auto` it must gain as
  /// much as a doubling of the batch must: this, in nats. Infinite once a smaller batch would have shown such a gain.
  [[nodiscard]] double price_of_terms(const State& state) const;
  /// After the search.
  [[nodiscard]] bool is_last(const State& state) const;
  /// A rough estimate.
  [[nodiscard]] double share_done(const State& state, int proposals, bool averages) const;

 private:
  [[nodiscard]] Index rounded_up(Index batch) const { return 3 * batch > 2 * most_ ? most_ : batch; }

  Index most_, least_;
  bool terms_cost_;
  double crawl_;  // in nats a value
};

}  // namespace ggpcm::learner
