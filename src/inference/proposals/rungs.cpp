// Rungs that carry nothing. They go only once no more data can come to need them.
#include <algorithm>

#include "inference/proposals/proposal.hpp"

namespace ggpcm::learner {
namespace {

/// The rungs that are left, shortest first, as the process has them; none if none may go.
std::vector<int> removable_rungs(const Situation& fit) {
  std::vector<int> terms = fit.family.terms_with(Role::centre);
  const std::size_t lines = fit.best.structure.lines.size();
  if (!fit.last_batch || fit.settings.kernel.components > 0 || terms.size() < lines + 2) return {};
  terms.resize(terms.size() - lines);
  return terms;
}

Candidate without(const Situation& fit, int term) {
  Structure structure = fit.best.structure;
  structure.dropped.push_back(term);
  std::erase(structure.filtered, term);
  return fit.changed(std::move(structure));
}

Vector variances_of(const Process& process, std::size_t term) {
  const Covariance& all = process.covariance;
  return Covariance(all.axes(), all.outputs(), {all.terms()[term]}).at_zero().diagonal();
}

}  // namespace

// A rung that shares under half of its variance with the nearest point is hard to tell from noise. Where the evidence
// cannot, it is noise: that is what the word means to the user.
std::optional<Trial> propose_noise_for_short_rung(const Situation& fit) {
  const std::vector<int> rungs = removable_rungs(fit);
  const Process process = fit.process();
  std::optional<std::size_t> whitest;
  double least = 0.5;
  for (std::size_t k = 0; k < rungs.size(); ++k) {
    const Matrix steps = process.covariance.terms()[k]->inverse_scale() * fit.layout.spacing.asDiagonal();
    const double correlation = std::exp(-steps.colwise().squaredNorm().minCoeff() / 2);
    if (correlation < least) least = correlation, whitest = k;
  }
  if (!whitest) return std::nullopt;
  Trial trial{without(fit, rungs[*whitest]), "noise in place of a short rung", -2 * (kEvidenceError + fit.slack)};
  fit.family.set_noise(trial.candidate.parameters, process.noise_variance + variances_of(process, *whitest));
  return trial;
}

// An idle rung has under a tenth of the variance of the noise and the shorter rungs. Where the posterior is wide, the
// mode is no guide to that.
std::optional<Trial> propose_no_idle_rung(const Situation& fit) {
  const std::vector<int> rungs = removable_rungs(fit);
  const Process process = fit.process();
  Vector shorter = process.noise_variance;
  std::optional<int> idlest;
  double least = 0.1;
  for (std::size_t k = 0; k < rungs.size(); ++k) {
    const Vector variances = variances_of(process, k);
    if (const double ratio = variances.cwiseQuotient(shorter).maxCoeff(); ratio < least) {
      least = ratio, idlest = rungs[k];
    }
    shorter += variances;
  }
  if (!idlest || fit.averages) return std::nullopt;
  return Trial{.candidate = without(fit, *idlest), .description = "one rung less"};
}

}  // namespace ggpcm::learner
