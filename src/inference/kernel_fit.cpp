#include "inference/kernel_fit.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ggpcm/linalg/factor.hpp"
#include "ggpcm/linalg/quasi_newton.hpp"
#include "inference/delays.hpp"
#include "inference/engine_choice.hpp"
#include "inference/fisher.hpp"
#include "inference/fit_state.hpp"
#include "inference/spectral_lines.hpp"

namespace ggpcm {
namespace {

// How many blocks' worth of values stand for a large data set.
constexpr Index kFewestStepBlocks = 6, kStepBlocks = 32, kCentreBlocks = 256, kJudgingBlocks = 1024,
                kFinalBlocks = 4096;
constexpr int kTrialIterations = 45, kStageIterations = 1000;
constexpr double kEvidenceMargin = 2;  // nats
constexpr double kLinePrice = 2e-3;    // nats per value
constexpr Index kValuesPerTolerance = 2500;
constexpr double kStrongMargin = 6;     // for choices that decide a long forecast
constexpr double kDriftVariance = 200;  // the record sees about a fiftieth of it
constexpr Index kLargestFullCurvature = 2500, kProbes = 48;

enum Stream : std::uint8_t { kScores, kFixedSubset, kJudging, kSteps, kLaplace };

/// Thrown, on every rank, when the observer stops the fit.
struct Stopped {};

class KernelFit {
 public:
  KernelFit(const Communicator& comm, Log& log, const Observations& data, const Layout& layout,
            const ModelSettings& settings, const Record& resume, const Observer& observer)
      : comm_(comm),
        log_(log),
        layout_(layout),
        settings_(settings),
        observer_(observer),
        random_(settings.seed),
        engine_name_(engine_for_learning(layout, settings)),
        guide_(make_blocks_engine(comm, log, data, layout, settings.blocks)),
        other_engine_(engine_name_ == "blocks" ? nullptr
                                               : make_engine(engine_name_, comm, log, data, layout, settings.blocks)) {
    if (resume.empty()) {
      state_.best.structure.linear = settings.trend == "linear";
      state_.best.parameters = family_of(state_.best).start();
    } else {
      state_ = FitState::from_record(resume);
    }
    if (state_.left_grid) leave_grid();
    if (state_.metric.size() > 0) adapt_engines();
  }

  FitResult run() {
    bool finished = true;
    try {
      if (state_.stage == "centre") fit_centre();
      if (state_.stage == "delays") add_delays();
      if (state_.stage == "lines") add_lines();
      if (state_.stage == "drift") add_drift();
      if (state_.stage == "trend") add_slopes();
      if (state_.stage == "filters") fit_filters();
      const ProcessFamily family = family_of(state_.best);
      for (const auto& limit : family.kernel().limits_reached(family.kernel_part(state_.best.parameters))) {
        log_.warn(limit);
      }
    } catch (const Stopped&) {
      finished = false;
    }
    return {state_.to_record(), state_.free_energy, iteration(), finished, finished && state_.converged, engine_name_};
  }

 private:
  [[nodiscard]] Engine& engine() const { return other_engine_ ? *other_engine_ : *guide_; }
  [[nodiscard]] int iteration() const { return static_cast<int>(state_.history.size()); }
  [[nodiscard]] bool is_map() const { return settings_.method == "map"; }
  [[nodiscard]] int most_iterations() const {
    return settings_.max_iterations > 0 ? settings_.max_iterations : kStageIterations;
  }
  [[nodiscard]] ProcessFamily family_of(const Candidate& candidate) const {
    return {settings_, layout_, candidate.structure};
  }

  /// A subset of about so many blocks, unless that is most of the data.
  [[nodiscard]] Request subset(Index blocks, std::uint64_t key, bool gradient = true) const {
    const Index values = blocks * block_settings_for(layout_, settings_.blocks).block_size;
    return {gradient, engine_name_ == "blocks" && 3 * values < 2 * layout_.values ? values : 0, key};
  }
  /// A third of the blocks at most, doubled whenever the noise of the steps stops their progress.
  [[nodiscard]] Index step_blocks() const {
    const Index blocks = layout_.values / block_settings_for(layout_, settings_.blocks).block_size;
    return std::clamp(blocks / 3, kFewestStepBlocks, kStepBlocks) << state_.ascent->stalls();
  }
  [[nodiscard]] double share_of(const Request& request) const {
    return request.subset_values > 0 ? static_cast<double>(request.subset_values) / static_cast<double>(layout_.values)
                                     : 1;
  }

  /// A gain that is not worth more work: so many nats on a subset, or on each few thousand values of all the data.
  [[nodiscard]] double tolerance_for(const Request& request, double nats) const {
    const Index values = request.subset_values > 0 ? request.subset_values : kValuesPerTolerance;
    return nats * std::max(1.0, static_cast<double>(layout_.values) / static_cast<double>(values));
  }

  [[nodiscard]] Fisher fisher(const ProcessFamily& family, const Vector& parameters, const std::vector<Index>& indices,
                              Index scores) const {
    return {comm_, *guide_, family, parameters, state_.detail(), indices, scores, random_.stream(kScores)};
  }

  void adapt_engines() {
    guide_->adapt(state_.metric);
    if (other_engine_) other_engine_->adapt(state_.metric);
  }

  /// Neighbours are chosen again only for a metric that differs enough to pay for it.
  void follow_metric(const Process& process) {
    const Matrix metric = process.covariance.metric(layout_.spacing);
    if (state_.metric.size() > 0 && metrics_resemble(metric, state_.metric)) return;
    state_.metric = metric;
    adapt_engines();
  }

  void begin(const std::string& stage) {
    state_.stage = stage;
    state_.stage_iterations = 0;
  }

  void report(double objective) {
    ++state_.stage_iterations;
    state_.history.push_back(state_.free_energy = objective);
    if (observer_ && !observer_({state_.stage, iteration(), objective, [this] { return state_.to_record(); }})) {
      throw Stopped{};
    }
  }

  /// One run of L-BFGS on the log posterior, in coordinates that the Fisher information makes round. On a subset
  /// it is the posterior given that subset alone: weighted as all the data, the subset's noise would be fitted.
  bool climb_round(Candidate& candidate, const ProcessFamily& family, const std::vector<Index>& free, int iterations) {
    const Index size = std::ssize(free);
    const Request request =
        subset(is_map() && state_.stage == "filters" ? kJudgingBlocks : kCentreBlocks, random_.bits(kFixedSubset));
    const double share = share_of(request);
    Fisher information = fisher(family, candidate.parameters, free, std::clamp<Index>(2 * size, 100, 800));
    information.scale(share);
    const bool full = size <= kLargestFullCurvature;
    const Matrix factor = full ? cholesky(information.curvature()) : Matrix();
    const Vector scale = (1 + information.diagonal().array()).rsqrt(), origin = candidate.parameters;
    const auto parameters_at = [&](Vector x) {
      if (full) solve_lower_transposed(factor, x);
      Vector parameters = origin;
      parameters(free) += full ? x : Vector(scale.cwiseProduct(x));
      return parameters;
    };
    const auto objective = [&](const Vector& x, Vector& gradient) {
      const Vector parameters = parameters_at(x);
      const Likelihood likelihood = engine().evaluate_one(family.at(parameters, state_.detail()), request);
      gradient = Vector(share * family.gradient(parameters, likelihood) - parameters)(free);
      if (full) solve_lower(factor, gradient);
      if (!full) gradient.array() *= scale.array();
      return share * likelihood.value - parameters.squaredNorm() / 2;
    };
    const auto observer = [&](const Vector& x, double value) {
      candidate.parameters = parameters_at(x);
      report(value / share);
      return true;
    };
    const double tolerance = (is_map() && state_.stage == "filters" ? 0.1 : 1) * share * tolerance_for(request, 0.2);
    const std::size_t first = state_.history.size();
    const QuasiNewtonResult result = maximise(
        objective, Vector::Zero(size), {.max_iterations = iterations, .tolerance = tolerance, .observer = observer});
    // After a long climb the curvature is stale, and slow progress may be its fault.
    return result.converged &&
           (state_.history.size() == first || result.value - share * state_.history[first] < 25 * tolerance);
  }

  /// Finds the mode in rounds, short at first, while the curvature still changes quickly. True if it converged.
  bool climb(Candidate& candidate, int most) {
    const ProcessFamily family = family_of(candidate);
    const std::vector<Index> free =
        state_.stage == "filters" ? family.with_role({Role::centre, Role::filter}) : family.with_role({Role::centre});
    while (state_.stage_iterations < most) {
      if (!state_.trial) follow_metric(family.at(candidate.parameters, state_.detail()));
      const int length = std::clamp<int>(state_.stage_iterations, 15, 60);
      if (climb_round(candidate, family, free, std::min(length, most - state_.stage_iterations))) return true;
    }
    return false;
  }

  void fit_centre() {
    state_.converged = climb(state_.best, most_iterations());
    if (settings_.engine == "auto" && engine_name_ == "grid" &&
        edges_hide_noise(layout_, family_of(state_.best).at(state_.best.parameters, Detail::centre))) {
      log_.note("going on with the blocks engine, which sees little noise better");
      leave_grid();
      begin("centre");
      state_.converged = climb(state_.best, most_iterations());
    }
    begin("delays");
  }

  void leave_grid() {
    state_.left_grid = true;
    engine_name_ = "blocks";
    other_engine_.reset();
  }

  void propose(Structure structure) {
    Candidate trial{std::move(structure), {}};
    trial.parameters = family_of(trial).extend(family_of(state_.best), state_.best.parameters);
    state_.trial = std::move(trial);
    state_.stage_iterations = 0;
  }

  /// Fits the trial, and keeps it if it gains more than the Occam factor of its new parameters costs. On large data
  /// the two are compared on another subset than they were fitted to.
  bool settle_trial(const std::string& addition, double margin) {
    Candidate& trial = *state_.trial;
    const bool converged = climb(trial, std::min(kTrialIterations, most_iterations()));
    const ProcessFamily old = family_of(state_.best), family = family_of(trial);
    // The trial may have improved the old parameters too, which is no merit of the new ones.
    const Vector stripped = trial.parameters(family.places_of(old));
    const std::vector<Process> processes = {family.at(trial.parameters, Detail::centre),
                                            old.at(state_.best.parameters, Detail::centre),
                                            old.at(stripped, Detail::centre)};
    const auto likelihoods = engine().evaluate(processes, subset(kJudgingBlocks, random_.bits(kJudging), false));
    const double without = std::max(likelihoods[1].value - state_.best.parameters.squaredNorm() / 2,
                                    likelihoods[2].value - stripped.squaredNorm() / 2);
    const std::vector<Index> added = family.added_to(old);
    const double gain = likelihoods[0].value - trial.parameters.squaredNorm() / 2 - without -
                        fisher(family, trial.parameters, added, 200).laplace(Matrix(added.size(), 0)).occam_penalty;
    if (gain > margin) {
      log_.note("keeping " + addition);
      state_.converged = converged || climb(trial, most_iterations());
      state_.best = trial;
    }
    state_.trial.reset();
    return gain > margin;
  }

  void add_delays() {
    if (!state_.trial && settings_.kernel.name == "ggpcm" && layout_.axes == 1 && layout_.outputs > 1) {
      // Delays far longer than the record make the outputs independent, and leave each one's own covariance as it is.
      Structure structure = state_.best.structure;
      structure.delays = Vector::LinSpaced(layout_.outputs, 0, 1e3 * layout_.outputs * layout_.extent(0));
      const ProcessFamily apart(settings_, layout_, structure);
      const Vector parameters = apart.extend(family_of(state_.best), state_.best.parameters);
      structure.delays = find_delays(comm_, *guide_, layout_, apart.at(parameters, Detail::centre));
      if (structure.delays.size() > 0) propose(std::move(structure));
    }
    if (state_.trial) settle_trial("delays between the outputs", kEvidenceMargin);
    begin("lines");
  }

  void add_lines() {
    const int most = find_kernel(settings_.kernel.name).takes_lines ? settings_.kernel.max_carriers : 0;
    while (std::ssize(state_.best.structure.lines) < most) {
      if (!state_.trial) {
        const auto line = find_spectral_line(comm_, *guide_, layout_,
                                             family_of(state_.best).at(state_.best.parameters, Detail::centre));
        if (!line) break;
        Structure structure = state_.best.structure;
        structure.lines.push_back(*line);
        propose(std::move(structure));
      }
      // On several axes a line is costly to evaluate, and much data makes even a useless one significant.
      const double price = layout_.axes > 1 ? kLinePrice * static_cast<double>(layout_.values) : 0;
      if (!settle_trial("a spectral line", kEvidenceMargin + price)) break;
    }
    begin("drift");
  }

  /// A series that wanders further than the ladder reaches may keep a line of frequency 0 that outlasts the record.
  /// Unlike a linear trend it can bend, so it forecasts from the recent slope, and its intervals widen.
  void add_drift() {
    if (!state_.trial && settings_.trend == "auto" && settings_.kernel.name == "ggpcm" && layout_.axes == 1 &&
        settings_.kernel.window.empty()) {
      const Covariance covariance = family_of(state_.best).at(state_.best.parameters, Detail::centre).covariance;
      const Matrix far = covariance.values(Matrix::Constant(1, 1, layout_.extent(0) / 4));
      if (far.reshaped(layout_.outputs, layout_.outputs).trace() > covariance.at_zero().trace() / 2) {
        Structure structure = state_.best.structure;
        structure.lines.push_back({Vector::Zero(1), Vector::Constant(1, 2 * layout_.extent(0)), kDriftVariance});
        propose(std::move(structure));
      }
    }
    if (state_.trial) settle_trial("a drift", -kStrongMargin);  // a record says little about longer times than its own
    begin("trend");
  }

  void add_slopes() {
    if (settings_.trend == "auto") {
      if (!state_.trial) propose({state_.best.structure.lines, true, state_.best.structure.delays});
      settle_trial("a linear trend", layout_.axes == 1 ? kStrongMargin : 0);  // a series has the drift
    }
    begin("filters");
  }

  void start_posterior(const ProcessFamily& family, const std::vector<Index>& all) {
    follow_metric(family.at(state_.best.parameters, Detail::centre));
    state_.sd = (1 + fisher(family, state_.best.parameters, all, 100).diagonal().array()).rsqrt().min(0.5);
    state_.sd(family.with_role({Role::spread})).setConstant(0.1);  // they scale parameters that are still 0
    state_.ascent.emplace(family.size());
  }

  void fit_posterior(const ProcessFamily& family) {
    Ascent& ascent = *state_.ascent;
    Vector &mean = state_.best.parameters, &sd = state_.sd;
    const Request judging = subset(kCentreBlocks, random_.bits(kJudging), false);
    const Matrix judging_normals = random_.stream(kJudging).normals(mean.size(), 3);
    // A spread moves along a ridge with the parameters that it scales, so its own deviation understates its range.
    Vector least_pace = Vector::Zero(mean.size());
    least_pace(family.with_role({Role::spread})).setConstant(0.3);
    while (!ascent.converged() && state_.stage_iterations < most_iterations()) {
      const Random random = random_.stream(kSteps).stream(state_.stage_iterations);
      const Request request = subset(step_blocks(), random.bits(0));
      double value = state_.free_energy;
      try {
        const FreeEnergy estimate =
            estimate_free_energy(engine(), family, mean, sd, random.normals(mean.size()), request);
        value = estimate.value;
        ascent.step(estimate, share_of(request), least_pace, mean, sd);
        if (ascent.window_is_full()) {
          ascent.close_window(mean, sd);
          const double judged = estimate_free_energy(engine(), family, mean, sd, judging_normals, judging).value;
          ascent.judge(judged, tolerance_for(judging, 1));
        }
      } catch (const NumericalError&) {
        sd *= 0.8;  // q reaches kernels that cannot be factorised
      }
      report(value);
    }
    state_.converged = state_.converged && ascent.converged();
    state_.ascent.reset();
  }

  void fit_filters() {
    const ProcessFamily family = family_of(state_.best);
    const std::vector<Index> all = family.with_role({Role::centre, Role::filter, Role::spread});
    const Vector& mean = state_.best.parameters;
    if (is_map()) {
      state_.converged = climb(state_.best, most_iterations());
    } else {
      if (!state_.ascent) start_posterior(family, all);
      fit_posterior(family);
    }
    const Fisher::Laplace laplace = fisher(family, mean, all, std::clamp<Index>(4 * mean.size(), 400, 800))
                                        .laplace(random_.stream(kLaplace).normals(mean.size(), kProbes));
    state_.probes = laplace.draws;
    const Request last = subset(kFinalBlocks, random_.bits(kLaplace), false);
    if (is_map()) {
      state_.free_energy = engine().evaluate_one(family.at(mean, Detail::full), last).value - mean.squaredNorm() / 2 -
                           laplace.occam_penalty;
    } else {
      const Matrix normals = random_.stream(kLaplace).stream(0).normals(mean.size(), layout_.values > 20'000 ? 1 : 8);
      state_.free_energy = estimate_free_energy(engine(), family, mean, state_.sd, normals, last).value;
    }
    begin("done");
  }

  const Communicator& comm_;
  Log& log_;
  const Layout& layout_;
  const ModelSettings& settings_;
  const Observer& observer_;
  Random random_;
  std::string engine_name_;
  std::unique_ptr<BlocksEngine> guide_;  // gives curvatures and residuals, whichever engine learns
  std::unique_ptr<Engine> other_engine_;
  FitState state_;
};

}  // namespace

FitResult fit_kernel(const Communicator& comm, Log& log, const Observations& data, const Layout& layout,
                     const ModelSettings& settings, const Record& resume, const Observer& observer) {
  return KernelFit(comm, log, data, layout, settings, resume, observer).run();
}

}  // namespace ggpcm
