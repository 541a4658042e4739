#include "inference/mode_search.hpp"

#include <algorithm>

#include "ggpcm/linalg/factor.hpp"
#include "ggpcm/linalg/quasi_newton.hpp"

namespace ggpcm {
namespace {

constexpr Index kLargestFullCurvature = 2500;

/// One run of L-BFGS on the log posterior, in coordinates that the Fisher information makes round. On a subset
/// it is the posterior given that subset alone: weighted as all the data, the subset's noise would be fitted.
bool climb_round(Fitting& fit, Candidate& candidate, const ProcessFamily& family, const std::vector<Index>& free,
                 int iterations) {
  const Index size = std::ssize(free);
  const Request request = fit.subset(fit.is_map() && fit.state.stage == "filters" ? kJudgingBlocks : kCentreBlocks,
                                     fit.random.bits(Fitting::kFixedSubset));
  const double share = fit.share_of(request);
  Fisher information = fit.fisher(family, candidate.parameters, free, std::clamp<Index>(2 * size, 100, 800));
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
    const Likelihood likelihood = fit.engine().evaluate_one(family.at(parameters, fit.state.detail()), request);
    gradient = Vector(share * family.gradient(parameters, likelihood) - parameters)(free);
    if (full) solve_lower(factor, gradient);
    if (!full) gradient.array() *= scale.array();
    return share * likelihood.value - parameters.squaredNorm() / 2;
  };
  const auto observer = [&](const Vector& x, double value) {
    candidate.parameters = parameters_at(x);
    fit.report(value / share);
    return true;
  };
  const double tolerance =
      (fit.is_map() && fit.state.stage == "filters" ? 0.1 : 1) * share * fit.tolerance_for(request, 0.2);
  const std::size_t first = fit.state.history.size();
  const QuasiNewtonResult result = maximise(
      objective, Vector::Zero(size), {.max_iterations = iterations, .tolerance = tolerance, .observer = observer});
  // After a long climb the curvature is stale, and slow progress may be its fault.
  return result.converged &&
         (fit.state.history.size() == first || result.value - share * fit.state.history[first] < 25 * tolerance);
}

}  // namespace

// Rounds are short at first, while the curvature still changes quickly.
bool climb(Fitting& fit, Candidate& candidate, int most) {
  const ProcessFamily family = fit.family_of(candidate);
  const std::vector<Index> free =
      fit.state.stage == "filters" ? family.with_role({Role::centre, Role::filter}) : family.with_role({Role::centre});
  while (fit.state.stage_iterations < most) {
    if (!fit.state.trial) fit.follow_metric(family.at(candidate.parameters, fit.state.detail()));
    const int length = std::clamp<int>(fit.state.stage_iterations, 15, 60);
    if (climb_round(fit, candidate, family, free, std::min(length, most - fit.state.stage_iterations))) return true;
  }
  return false;
}

}  // namespace ggpcm
