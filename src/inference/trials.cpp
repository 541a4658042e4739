#include "inference/trials.hpp"

#include <algorithm>
#include <utility>

#include "inference/delays.hpp"
#include "inference/mode_search.hpp"
#include "inference/spectral_lines.hpp"

namespace ggpcm {
namespace {

constexpr int kTrialIterations = 45;
constexpr double kEvidenceMargin = 2;   // nats
constexpr double kStrongMargin = 6;     // for choices that decide a long forecast
constexpr double kLinePrice = 2e-3;     // nats per value
constexpr double kDriftVariance = 200;  // the record sees about a fiftieth of it

bool takes_delays_and_drift(const Fitting& fit) {
  return fit.layout.axes == 1 && find_kernel(fit.settings.kernel.name).takes_delays_and_drift;
}

void propose(Fitting& fit, Structure structure) {
  Candidate trial{std::move(structure), {}};
  trial.parameters = fit.family_of(trial).extend(fit.family_of(fit.state.best), fit.state.best.parameters);
  fit.state.trial = std::move(trial);
  fit.state.stage_iterations = 0;
}

/// Fits the trial, and keeps it if it gains more than the Occam factor of its new parameters costs. On large data
/// the two are compared on another subset than they were fitted to.
bool settle_trial(Fitting& fit, const std::string& addition, double margin) {
  Candidate& trial = *fit.state.trial;
  const bool converged = climb(fit, trial, std::min(kTrialIterations, fit.most_iterations()));
  const ProcessFamily old = fit.family_of(fit.state.best), family = fit.family_of(trial);
  // The trial may have improved the old parameters too, which is no merit of the new ones.
  const Vector stripped = trial.parameters(family.places_of(old));
  const std::vector<Process> processes = {family.at(trial.parameters, Detail::centre),
                                          old.at(fit.state.best.parameters, Detail::centre),
                                          old.at(stripped, Detail::centre)};
  const auto likelihoods =
      fit.engine().evaluate(processes, fit.subset(kJudgingBlocks, fit.random.bits(Fitting::kJudging), false));
  const double without = std::max(likelihoods[1].value - fit.state.best.parameters.squaredNorm() / 2,
                                  likelihoods[2].value - stripped.squaredNorm() / 2);
  const std::vector<Index> added = family.added_to(old);
  const double gain = likelihoods[0].value - trial.parameters.squaredNorm() / 2 - without -
                      fit.fisher(family, trial.parameters, added, 200).laplace(Matrix(added.size(), 0)).occam_penalty;
  if (gain > margin) {
    fit.log.note("keeping " + addition);
    fit.state.converged = converged || climb(fit, trial, fit.most_iterations());
    fit.state.best = trial;
  }
  fit.state.trial.reset();
  return gain > margin;
}

}  // namespace

void add_delays(Fitting& fit) {
  if (!fit.state.trial && takes_delays_and_drift(fit) && fit.layout.outputs > 1) {
    // Delays far longer than the record make the outputs independent, and leave each one's own covariance as it is.
    Structure structure = fit.state.best.structure;
    structure.delays = Vector::LinSpaced(fit.layout.outputs, 0, 1e3 * fit.layout.outputs * fit.layout.extent(0));
    const ProcessFamily apart(fit.settings, fit.layout, structure);
    const Vector parameters = apart.extend(fit.family_of(fit.state.best), fit.state.best.parameters);
    structure.delays = find_delays(fit.comm, fit.guide(), fit.layout, apart.at(parameters, Detail::centre));
    if (structure.delays.size() > 0) propose(fit, std::move(structure));
  }
  if (fit.state.trial) settle_trial(fit, "delays between the outputs", kEvidenceMargin);
  fit.begin("lines");
}

void add_lines(Fitting& fit) {
  const int most = find_kernel(fit.settings.kernel.name).takes_lines ? fit.settings.kernel.max_carriers : 0;
  while (std::ssize(fit.state.best.structure.lines) < most) {
    if (!fit.state.trial) {
      const auto line = find_spectral_line(fit.comm, fit.guide(), fit.layout,
                                           fit.family_of(fit.state.best).at(fit.state.best.parameters, Detail::centre));
      if (!line) break;
      Structure structure = fit.state.best.structure;
      structure.lines.push_back(*line);
      propose(fit, std::move(structure));
    }
    // On several axes a line is costly to evaluate, and much data makes even a useless one significant.
    const double price = fit.layout.axes > 1 ? kLinePrice * static_cast<double>(fit.layout.values) : 0;
    if (!settle_trial(fit, "a spectral line", kEvidenceMargin + price)) break;
  }
  fit.begin("drift");
}

void add_drift(Fitting& fit) {
  if (!fit.state.trial && fit.settings.trend == "auto" && takes_delays_and_drift(fit) &&
      fit.settings.kernel.window.empty()) {
    const Covariance covariance =
        fit.family_of(fit.state.best).at(fit.state.best.parameters, Detail::centre).covariance;
    const Matrix far = covariance.values(Matrix::Constant(1, 1, fit.layout.extent(0) / 4));
    if (far.reshaped(fit.layout.outputs, fit.layout.outputs).trace() > covariance.at_zero().trace() / 2) {
      Structure structure = fit.state.best.structure;
      structure.lines.push_back({Vector::Zero(1), Vector::Constant(1, 2 * fit.layout.extent(0)), kDriftVariance});
      propose(fit, std::move(structure));
    }
  }
  if (fit.state.trial)
    settle_trial(fit, "a drift", -kStrongMargin);  // a record says little about longer times than its own
  fit.begin("trend");
}

void add_slopes(Fitting& fit) {
  if (fit.settings.trend == "auto") {
    if (!fit.state.trial) propose(fit, {fit.state.best.structure.lines, true, fit.state.best.structure.delays});
    settle_trial(fit, "a linear trend", fit.layout.axes == 1 ? kStrongMargin : 0);  // a series has the drift
  }
  fit.begin("filters");
}

}  // namespace ggpcm
