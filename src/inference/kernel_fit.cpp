#include "inference/kernel_fit.hpp"

#include <algorithm>

#include "inference/engine_choice.hpp"
#include "inference/mode_search.hpp"
#include "inference/trials.hpp"

namespace ggpcm {
namespace {

constexpr Index kFewestStepBlocks = 6, kStepBlocks = 32, kFinalBlocks = 4096;
constexpr Index kProbes = 48;

void fit_centre(Fitting& fit) {
  fit.state.converged = climb(fit, fit.state.best, fit.most_iterations());
  if (fit.settings.engine == "auto" && fit.engine_name() == "grid" &&
      edges_hide_noise(fit.layout, fit.family_of(fit.state.best).at(fit.state.best.parameters, Detail::centre))) {
    fit.log.note("going on with the blocks engine, which sees little noise better");
    fit.leave_grid();
    fit.begin("centre");
    fit.state.converged = climb(fit, fit.state.best, fit.most_iterations());
  }
  fit.begin("delays");
}

/// A third of the blocks at most, doubled whenever the noise of the steps stops their progress.
Index step_blocks(const Fitting& fit) {
  const Index blocks = fit.layout.values / block_settings_for(fit.layout, fit.settings.blocks).block_size;
  return std::clamp(blocks / 3, kFewestStepBlocks, kStepBlocks) << fit.state.ascent->stalls();
}

void start_posterior(Fitting& fit, const ProcessFamily& family, const std::vector<Index>& all) {
  fit.follow_metric(family.at(fit.state.best.parameters, Detail::centre));
  fit.state.sd = (1 + fit.fisher(family, fit.state.best.parameters, all, 100).diagonal().array()).rsqrt().min(0.5);
  fit.state.sd(family.with_role({Role::spread})).setConstant(0.1);  // they scale parameters that are still 0
  fit.state.ascent.emplace(family.size());
}

void fit_posterior(Fitting& fit, const ProcessFamily& family) {
  Ascent& ascent = *fit.state.ascent;
  Vector &mean = fit.state.best.parameters, &sd = fit.state.sd;
  const Request judging = fit.subset(kCentreBlocks, fit.random.bits(Fitting::kJudging), false);
  const Matrix judging_normals = fit.random.stream(Fitting::kJudging).normals(mean.size(), 3);
  // A spread moves along a ridge with the parameters that it scales, so its own deviation understates its range.
  Vector least_pace = Vector::Zero(mean.size());
  least_pace(family.with_role({Role::spread})).setConstant(0.3);
  while (!ascent.converged() && fit.state.stage_iterations < fit.most_iterations()) {
    const Random random = fit.random.stream(Fitting::kSteps).stream(fit.state.stage_iterations);
    const Request request = fit.subset(step_blocks(fit), random.bits(0));
    double value = fit.state.free_energy;
    try {
      const FreeEnergy estimate =
          estimate_free_energy(fit.engine(), family, mean, sd, random.normals(mean.size()), request);
      value = estimate.value;
      ascent.step(estimate, fit.share_of(request), least_pace, mean, sd);
      if (ascent.window_is_full()) {
        ascent.close_window(mean, sd);
        const double judged = estimate_free_energy(fit.engine(), family, mean, sd, judging_normals, judging).value;
        ascent.judge(judged, fit.tolerance_for(judging, 1));
      }
    } catch (const NumericalError&) {
      sd *= 0.8;  // q reaches kernels that cannot be factorised
    }
    fit.report(value);
  }
  fit.state.converged = fit.state.converged && ascent.converged();
  fit.state.ascent.reset();
}

void fit_filters(Fitting& fit) {
  const ProcessFamily family = fit.family_of(fit.state.best);
  const std::vector<Index> all = family.with_role({Role::centre, Role::filter, Role::spread});
  const Vector& mean = fit.state.best.parameters;
  if (fit.is_map()) {
    fit.state.converged = climb(fit, fit.state.best, fit.most_iterations());
  } else {
    if (!fit.state.ascent) start_posterior(fit, family, all);
    fit_posterior(fit, family);
  }
  const Fisher::Laplace laplace = fit.fisher(family, mean, all, std::clamp<Index>(4 * mean.size(), 400, 800))
                                      .laplace(fit.random.stream(Fitting::kLaplace).normals(mean.size(), kProbes));
  fit.state.probes = laplace.draws;
  const Request last = fit.subset(kFinalBlocks, fit.random.bits(Fitting::kLaplace), false);
  if (fit.is_map()) {
    fit.state.free_energy = fit.engine().evaluate_one(family.at(mean, Detail::full), last).value -
                            mean.squaredNorm() / 2 - laplace.occam_penalty;
  } else {
    const Matrix normals =
        fit.random.stream(Fitting::kLaplace).stream(0).normals(mean.size(), fit.layout.values > 20'000 ? 1 : 8);
    fit.state.free_energy = estimate_free_energy(fit.engine(), family, mean, fit.state.sd, normals, last).value;
  }
  fit.begin("done");
}

}  // namespace

FitResult fit_kernel(const Communicator& comm, Log& log, const Observations& data, const Layout& layout,
                     const ModelSettings& settings, const Record& resume, const Observer& observer) {
  Fitting fit(comm, log, data, layout, settings, resume, observer);
  bool finished = true;
  try {
    if (fit.state.stage == "centre") fit_centre(fit);
    if (fit.state.stage == "delays") add_delays(fit);
    if (fit.state.stage == "lines") add_lines(fit);
    if (fit.state.stage == "drift") add_drift(fit);
    if (fit.state.stage == "trend") add_slopes(fit);
    if (fit.state.stage == "filters") fit_filters(fit);
    const ProcessFamily family = fit.family_of(fit.state.best);
    for (const auto& limit : family.kernel().limits_reached(family.kernel_part(fit.state.best.parameters))) {
      fit.log.warn(limit);
    }
  } catch (const Fitting::Stopped&) {
    finished = false;
  }
  return {fit.state.to_record(),           fit.state.free_energy, fit.iteration(), finished,
          finished && fit.state.converged, fit.engine_name()};
}

}  // namespace ggpcm
