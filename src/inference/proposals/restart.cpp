#include "inference/proposals/proposal.hpp"

namespace ggpcm::learner {

// The first start takes nearly all the variance for signal. This one takes half for noise.
std::optional<Trial> propose_noisier_start(const Situation& fit) {
  const Structure& structure = fit.best.structure;
  if (!fit.cheap || !structure.lines.empty() || !structure.dropped.empty() || !structure.filtered.empty() ||
      structure.delays.size() > 0) {
    return std::nullopt;
  }
  Candidate start{structure, fit.family.start(fit.summary.correlations)};
  const DataSummary::Regression& regression = structure.linear ? fit.summary.linear : fit.summary.plain;
  fit.family.set_trend(start.parameters, regression.coefficients);
  fit.family.set_noise(start.parameters, regression.residual_variance / 2);
  return Trial{.candidate = std::move(start), .description = "a start with more noise", .near = false};
}

}  // namespace ggpcm::learner
