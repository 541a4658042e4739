#include "inference/mean_field/finish.hpp"

#include <cstdlib>

#include "ggpcm/linalg/factor.hpp"
#include "inference/mean_field/sweeps.hpp"

namespace ggpcm::mean_field {
namespace {

/// The logarithms of the noise, the amplitude and the decay, or a gradient's own entries; then the trend.
Vector scalars_of(const Parameters& parameters, bool logarithms) {
  Vector scalars(parameters.noise.size() + 1 + parameters.decay.size());
  scalars << parameters.noise, parameters.amplitude, parameters.decay;
  if (logarithms) scalars = scalars.array().log();
  scalars.conservativeResize(scalars.size() + parameters.trend.size());
  scalars.tail(parameters.trend.size()) = Eigen::Map<const Vector>(parameters.trend.data(), parameters.trend.size());
  return scalars;
}

const double kDiagonalUnit = std::sqrt(0.5);  // the curvature in a log standard deviation is 2

}  // namespace

Coordinates::Coordinates(const FreeEnergy& energy, Parameters origin, const Evaluation& at)
    : energy_(energy),
      origin_(std::move(origin)),
      pairs_(energy.comm().share(energy.design().pairs())),
      factors_(energy.design().outputs),
      scalars_begin_(triangle_begin(energy.design().pairs())),
      scalars_(scalars_of(origin_, true)) {
  const Design& design = energy.design();
  const FilterPrior prior(design, origin_);
  energy.comm().together([&] {
    for (Index i = 0; i < design.outputs; ++i) {
      if (pairs_.contains(i * design.latents)) factors_[i] = cholesky(filter_precision(design, prior, at.squares, i));
    }
  });

  // Amplitude and decay rescale the filters, which the excitations follow, so their curvature is at most about the
  // number of excitation values that the data determine. So is the trend's.
  const Spread& sums = energy.unweighted();
  const double determined = 1 + std::min(sums.count.sum(), static_cast<double>(energy.lattice().band().size()));
  const Parameters curvature{.noise = 1 + sums.count.array() / 2,
                             .trend = Matrix::Constant(origin_.trend.rows(), design.outputs, determined),
                             .amplitude = determined,
                             .decay = Vector::Constant(design.axes(), determined)};
  scales_ = scalars_of(curvature, false).cwiseSqrt().cwiseInverse();
}

Index Coordinates::triangle_begin(Index pair) const {
  const Index taps = origin_.mean.rows();
  return origin_.mean.size() + pair * taps * (taps + 1) / 2;
}

Parameters Coordinates::parameters(const Vector& x) const {
  const Index taps = origin_.mean.rows(), latents = energy_.design().latents;
  Parameters result = origin_;
  result.mean.setZero();
  result.roots.setZero();
  for (Index pair = pairs_.begin; pair < pairs_.end; ++pair) {
    if (pair % latents == 0) {
      Eigen::Map<Vector> move(result.mean.col(pair).data(), taps * latents);
      move = x.segment(pair * taps, taps * latents);
      solve_lower_transposed(factors_[pair / latents], move);
    }
    Matrix change = Matrix::Zero(taps, taps);
    for (Index j = 0, k = triangle_begin(pair); j < taps; k += taps - j, ++j) {
      change.col(j).tail(taps - j) = x.segment(k, taps - j);
      change(j, j) = std::exp(kDiagonalUnit * x[k]);
    }
    result.root(pair) = origin_.root(pair) * change;
  }
  energy_.comm().sum_in_place(elements(result.mean));
  energy_.comm().sum_in_place(elements(result.roots));
  result.mean += origin_.mean;

  const Vector scalars = scalars_ + scales_.cwiseProduct(x.tail(scales_.size()));
  const Index outputs = result.noise.size();
  result.noise = scalars.head(outputs).array().exp();
  result.amplitude = std::exp(scalars[outputs]);
  result.decay = scalars.segment(outputs + 1, result.decay.size()).array().exp();
  Eigen::Map<Vector>(result.trend.data(), result.trend.size()) = scalars.tail(result.trend.size());
  return result;
}

Vector Coordinates::pull_back(const Vector& x, const Parameters& gradient) const {
  const Index taps = origin_.mean.rows(), latents = energy_.design().latents;
  Vector result = Vector::Zero(size());
  for (Index pair = pairs_.begin; pair < pairs_.end; ++pair) {
    if (pair % latents == 0) {
      auto by_move = result.segment(pair * taps, taps * latents);
      by_move = Eigen::Map<const Vector>(gradient.mean.col(pair).data(), taps * latents);
      solve_lower(factors_[pair / latents], by_move);
    }
    const Matrix by_change = origin_.root(pair).transpose() * gradient.root(pair);
    for (Index j = 0, k = triangle_begin(pair); j < taps; k += taps - j, ++j) {
      result.segment(k, taps - j) = by_change.col(j).tail(taps - j);
      result[k] *= kDiagonalUnit * std::exp(kDiagonalUnit * x[k]);
    }
  }
  energy_.comm().sum_in_place(elements(result));
  result.tail(scales_.size()) = scales_.cwiseProduct(scalars_of(gradient, false));
  return result;
}

void Coordinates::set_bounds(QuasiNewtonOptions& options) const {
  const Design& design = energy_.design();
  Parameters least = origin_, most = origin_;
  least.noise.setConstant(kSmallestNoise);
  most.noise = origin_.noise.cwiseMax(1e4);
  least.amplitude = 1e-5;
  most.amplitude = 1e2;
  for (int a = 0; a < design.axes(); ++a) least.decay[a] = smallest_decay(design.half_width[a]);
  most.decay.setConstant(kLargestDecay);
  least.trend.setConstant(-HUGE_VAL);
  most.trend.setConstant(HUGE_VAL);
  options.lower = Vector::Constant(size(), -HUGE_VAL);
  options.upper = Vector::Constant(size(), HUGE_VAL);
  options.lower.tail(scales_.size()) = (scalars_of(least, true) - scalars_).cwiseQuotient(scales_).cwiseMin(0);
  options.upper.tail(scales_.size()) = (scalars_of(most, true) - scalars_).cwiseQuotient(scales_).cwiseMax(0);
}

bool finish(const FreeEnergy& energy, Parameters start, int iterations, const FinishObserver& observer) {
  const int kRound = 100;
  Parameters best = std::move(start);
  while (iterations > 0) {
    const Evaluation at = energy.evaluate(best);
    const Coordinates coordinates(energy, best, at);
    EnergyTerms terms = at.terms;
    const Objective objective = [&](const Vector& x, Vector& gradient) {
      const Parameters parameters = coordinates.parameters(x);
      const Evaluation evaluation = x.isZero(0) ? at : energy.evaluate(parameters);
      gradient = coordinates.pull_back(x, energy.gradient(parameters, evaluation));
      if (evaluation.terms.free_energy() > terms.free_energy()) best = parameters, terms = evaluation.terms;
      return evaluation.terms.free_energy();
    };
    QuasiNewtonOptions options{.max_iterations = std::min(kRound, iterations),
                               .tolerance = 0.02 + 1e-6 * energy.unweighted().count.sum(),
                               .patience = 10,
                               .observer = [&](const Vector&, double) { return observer(best, terms); }};
    coordinates.set_bounds(options);
    const QuasiNewtonResult result = maximise(objective, Vector::Zero(coordinates.size()), options);
    if (result.converged || result.interrupted) return result.converged;
    iterations -= result.iterations;
  }
  return false;
}

}  // namespace ggpcm::mean_field
