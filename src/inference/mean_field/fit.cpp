// The stages of a fit: choose the scale, sweep, and finish by quasi-Newton.
#include <fmt/format.h>

#include "ggpcm/inference/mean_field.hpp"
#include "inference/mean_field/defaults.hpp"
#include "inference/mean_field/finish.hpp"
#include "inference/mean_field/state.hpp"
#include "inference/mean_field/sweeps.hpp"

namespace ggpcm::mean_field {
namespace {

constexpr int kTrialSweeps = 4, kTrialSteps = 15;
constexpr int kSweeps = 5, kQuasiNewtonSteps = 500;
constexpr double kClearMargin = 10;  // in the free energy
constexpr double kEdgeShare = 0.02;  // of the filters' energy

/// The log likelihood of white noise of unit variance, which is what a scale that resolves nothing attains.
double white_noise_energy(const Layout& layout) {
  return -static_cast<double>(layout.values) * (std::log(2 * kPi) + 1) / 2;
}

/// The share of the mean filters' energy that lies in the outer quarter of the window, along one axis.
double edge_share(const Design& design, const Parameters& parameters, int axis) {
  const FilterPrior prior(design, parameters);
  const Matrix filters = prior.root * parameters.mean;
  const Vector energy = (prior.overlap * filters).rowwise().squaredNorm();
  const Index half_width = design.half_width[axis];
  double outer = 0;
  for (Index m = 0; m < energy.size(); ++m) {
    if (4 * std::abs(design.taps().point(m)[axis] - half_width) > 3 * half_width) outer += energy[m];
  }
  return outer / (energy.sum() + 1e-6);
}

class Fit {
 public:
  Fit(const Communicator& comm, const Observations& data, const Layout& layout, const ModelSettings& settings,
      const Record& resume, const Observer& observer)
      : comm_(comm),
        data_(data),
        layout_(layout),
        settings_(settings),
        observer_(observer),
        candidates_(candidate_designs(layout, settings.kernel)),
        state_(resume.empty() ? State{.basis = trend_basis(layout, settings), .family = family_of(settings)}
                              : State::from_record(resume, layout)) {}

  FitResult run(Log& log) {
    if (state_.stage == Stage::scale) choose_scale();
    if (!stopped_ && state_.stage != Stage::done) {
      const FreeEnergy energy(comm_, data_, Lattice(state_.design, layout_), state_.basis, state_.family);
      if (state_.stage == Stage::sweeps) run_sweeps(energy);
      if (!stopped_) run_quasi_newton(energy);
    }
    if (!stopped_) warn_of_limits(log);
    return {.state = state_.to_record(),
            .free_energy = state_.terms.free_energy(),
            .iterations = static_cast<int>(state_.history.size()),
            .finished = !stopped_,
            .converged = state_.converged,
            .engine = "banded"};
  }

 private:
  [[nodiscard]] int at_most(int iterations) const {
    return settings_.max_iterations > 0 ? std::min(iterations, settings_.max_iterations) : iterations;
  }

  /// Ends an iteration, and returns whether to go on.
  bool report(const char* stage) {
    ++state_.stage_iterations;
    state_.history.push_back(state_.terms.free_energy());
    stopped_ = observer_ && !observer_({stage, static_cast<int>(state_.history.size()), state_.history.back(),
                                        [this] { return state_.to_record(); }});
    return !stopped_;
  }

  void enter(Stage stage) {
    if (!stopped_) state_.stage = stage, state_.stage_iterations = 0;
  }

  /// The start at one scale and, if it has rivals, a short fit from there.
  [[nodiscard]] std::pair<Parameters, EnergyTerms> try_design(const Design& design) const {
    const FreeEnergy energy(comm_, data_, Lattice(design, layout_), state_.basis, state_.family);
    Parameters parameters = basis_function_start(energy);
    Evaluation at = energy.evaluate(parameters);
    if (candidates_.designs.size() == 1) return {parameters, at.terms};
    for (int k = 0; k < at_most(kTrialSweeps); ++k) {
      parameters = sweep(energy, parameters, at);
      at = energy.evaluate(parameters);
    }
    finish(energy, parameters, at_most(kTrialSteps), [&](const Parameters& reached, const EnergyTerms& terms) {
      parameters = reached;
      at.terms = terms;
      return true;
    });
    return {parameters, at.terms};
  }

  /// Goes from coarse to fine, one scale an iteration, until the free energy is clearly past its peak.
  void choose_scale() {
    while (!stopped_ && state_.stage_iterations < std::ssize(candidates_.designs) && state_.worse_scales < 2) {
      const Design& design = candidates_.designs[state_.stage_iterations];
      auto [parameters, terms] = try_design(design);
      const double best = state_.history.empty() ? -HUGE_VAL : state_.terms.free_energy();
      const bool worse = terms.free_energy() < best - kClearMargin && best > white_noise_energy(layout_) + kClearMargin;
      state_.worse_scales = worse ? state_.worse_scales + 1 : 0;
      if (terms.free_energy() > best) {
        state_.design = design;
        state_.parameters = std::move(parameters);
        state_.terms = terms;
      }
      if (state_.history.empty() && !std::isfinite(terms.free_energy()))
        throw NumericalError("the free energy is not finite");
      report("scale");
    }
    enter(Stage::sweeps);
  }

  void run_sweeps(const FreeEnergy& energy) {
    Evaluation at = energy.evaluate(state_.parameters);
    while (!stopped_ && state_.stage_iterations < at_most(kSweeps)) {
      Parameters next = sweep(energy, state_.parameters, at);
      at = energy.evaluate(next);
      state_.parameters = std::move(next);
      state_.terms = at.terms;
      report("sweeps");
    }
    enter(Stage::quasi_newton);
  }

  void run_quasi_newton(const FreeEnergy& energy) {
    const int limit = settings_.max_iterations > 0 ? settings_.max_iterations : kQuasiNewtonSteps;
    const bool converged = finish(energy, state_.parameters, limit - state_.stage_iterations,
                                  [&](const Parameters& parameters, const EnergyTerms& terms) {
                                    state_.parameters = parameters;
                                    state_.terms = terms;
                                    return report("quasi-newton");
                                  });
    state_.converged = converged && !stopped_;
    enter(Stage::done);
  }

  void warn_of_limits(Log& log) const {
    const Design& design = state_.design;
    for (int a = 0; a < design.axes(); ++a) {
      const bool short_window = 2 * design.half_width[a] * design.step[a] < layout_.upper[a] - layout_.lower[a];
      if (short_window && edge_share(design, state_.parameters, a) > kEdgeShare) {
        log.warn(
            fmt::format("the fitted filters press against their window on input axis {}, so longer correlations are "
                        "missed; try a longer window or more filter points",
                        a + 1));
      }
      if (layout_.period.size() > 0 && layout_.period[a] > 0) {
        log.warn(fmt::format("input axis {} is periodic, but the mean-field method does not join its ends", a + 1));
      }
    }
    if (candidates_.cut_by_budget && design.step == candidates_.designs.back().step) {
      log.warn(
          "the best scale was the finest within the default cost, so detail may be missed; set a smaller scale, or use "
          "the structured method");
    }
  }

  const Communicator& comm_;
  const Observations& data_;
  const Layout& layout_;
  const ModelSettings& settings_;
  const Observer& observer_;
  Candidates candidates_;
  State state_;
  bool stopped_ = false;
};

}  // namespace
}  // namespace ggpcm::mean_field

namespace ggpcm {

FitResult fit_mean_field(const Communicator& comm, Log& log, const Observations& data, const Layout& layout,
                         const ModelSettings& settings, const Record& resume, const Observer& observer) {
  mean_field::check_settings(layout, settings);
  return mean_field::Fit(comm, data, layout, settings, resume, observer).run(log);
}

}  // namespace ggpcm
