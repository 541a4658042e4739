#include "inference/fitting.hpp"

#include <algorithm>

#include "inference/engine_choice.hpp"

namespace ggpcm {
namespace {

constexpr int kStageIterations = 1000;
constexpr Index kValuesPerTolerance = 2500;

}  // namespace

Fitting::Fitting(const Communicator& ranks, Log& messages, const Observations& data, const Layout& measured,
                 const ModelSettings& chosen, const Record& resume, const Observer& observer)
    : comm(ranks),
      log(messages),
      layout(measured),
      settings(chosen),
      random(settings.seed),
      observer_(observer),
      engine_name_(engine_for_learning(layout, settings)),
      guide_(make_blocks_engine(comm, log, data, layout, settings.blocks)),
      other_engine_(engine_name_ == "blocks" ? nullptr
                                             : make_engine(engine_name_, comm, log, data, layout, settings.blocks)) {
  if (resume.empty()) {
    state.best.structure.linear = settings.trend == "linear";
    state.best.parameters = family_of(state.best).start();
  } else {
    state = FitState::from_record(resume);
  }
  if (state.left_grid) leave_grid();
  if (state.metric.size() > 0) adapt_engines();
}

int Fitting::most_iterations() const {
  return settings.max_iterations > 0 ? settings.max_iterations : kStageIterations;
}

Request Fitting::subset(Index blocks, std::uint64_t key, bool gradient) const {
  const Index values = blocks * block_settings_for(layout, settings.blocks).block_size;
  return {gradient, engine_name_ == "blocks" && 3 * values < 2 * layout.values ? values : 0, key};
}

double Fitting::share_of(const Request& request) const {
  return request.subset_values > 0 ? static_cast<double>(request.subset_values) / static_cast<double>(layout.values)
                                   : 1;
}

double Fitting::tolerance_for(const Request& request, double nats) const {
  const Index values = request.subset_values > 0 ? request.subset_values : kValuesPerTolerance;
  return nats * std::max(1.0, static_cast<double>(layout.values) / static_cast<double>(values));
}

Fisher Fitting::fisher(const ProcessFamily& family, const Vector& parameters, const std::vector<Index>& indices,
                       Index scores) const {
  return {comm, *guide_, family, parameters, state.detail(), indices, scores, random.stream(kScores)};
}

void Fitting::adapt_engines() {
  guide_->adapt(state.metric);
  if (other_engine_) other_engine_->adapt(state.metric);
}

void Fitting::follow_metric(const Process& process) {
  const Matrix metric = process.covariance.metric(layout.spacing);
  if (state.metric.size() > 0 && metrics_resemble(metric, state.metric)) return;
  state.metric = metric;
  adapt_engines();
}

void Fitting::begin(const std::string& stage) {
  state.stage = stage;
  state.stage_iterations = 0;
}

void Fitting::report(double objective) {
  ++state.stage_iterations;
  state.history.push_back(state.free_energy = objective);
  if (observer_ && !observer_({state.stage, iteration(), objective, [this] { return state.to_record(); }})) {
    throw Stopped{};
  }
}

void Fitting::leave_grid() {
  state.left_grid = true;
  engine_name_ = "blocks";
  other_engine_.reset();
}

}  // namespace ggpcm
