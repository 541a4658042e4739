#include "inference/learner/schedule.hpp"

#include <algorithm>

#include "inference/choices.hpp"

namespace ggpcm::learner {
namespace {

constexpr Index kFirstBatch = 1 << 13, kAlwaysUsed = 1 << 18, kValuesPerParameter = 10;
constexpr double kLeastImprovement = 1e-3;  // in nats a value

}  // namespace

Schedule::Schedule(const Layout& layout, const ModelSettings& settings)
    : most_(most_values_to_learn_from(layout.values, settings.learn_from)),
      least_(settings.learn_from == "auto" ? std::min(most_, kAlwaysUsed) : most_),
      terms_cost_(settings.learn_from == "auto" && layout.axes > 1 && !layout.on_lattice()) {}

Index Schedule::first_batch(const ProcessFamily& family) const {
  return rounded_up(std::max(kFirstBatch, kValuesPerParameter * std::ssize(family.free())));
}

Index Schedule::next_batch(Index batch) const { return rounded_up(2 * batch); }

double Schedule::price_of_terms(const State& state) const {
  if (!terms_cost_) return 0;
  return state.doublings > 2 ? HUGE_VAL : kLeastImprovement * static_cast<double>(state.climb.values);
}

// Half of a doubled batch is fresh. If the old parameters were right, fitting them to it again would gain d / 2 nats.
bool Schedule::is_last(const State& state) const {
  if (state.batch >= most_ || state.climb.values >= most_) return true;
  const bool improved =
      state.gain_on_batch - state.climb.determined / 2 > kLeastImprovement * static_cast<double>(state.batch);
  return may_be_last(state.batch) && !improved && state.cycles == 0;
}

double Schedule::share_done(const State& state, int proposals, bool averages) const {
  const double for_mode = averages ? 0.6 : 0.95, rounds = state.averaging.rounds;
  if (state.stage >= Stage::average) return for_mode + (1 - for_mode) * rounds / (rounds + 3 - state.averaging.stalls);
  const double steps = state.climb.steps;
  const double on_batch = state.stage == Stage::climb && state.cycles == 0 && state.proposal == 0
                              ? 0.3 * steps / (steps + 20)
                              : 0.3 + 0.7 * state.proposal / proposals;
  // The smaller batches together cost about as much as this one.
  const double earlier = state.doublings > 0 ? 0.5 : 0;
  const double size = std::min(1.0, static_cast<double>(state.batch) / static_cast<double>(least_));
  return for_mode * size * (earlier + (1 - earlier) * on_batch);
}

}  // namespace ggpcm::learner
