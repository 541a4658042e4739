#include "engines/grid/periodic_likelihood.hpp"

#include <numbers>

#include "engines/grid/scores.hpp"
#include "engines/interruption.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm::grid {

PeriodicLikelihood::PeriodicLikelihood(const Problem& problem)
    : problem_(problem),
      torus_(problem.comm, tile_of(Lattice::of(problem.layout), problem.layout.outputs, problem.settings.most_lags),
             problem.layout.outputs),
      segments_(cut_into_segments(problem.comm, problem.data, Lattice::of(problem.layout), torus_.box())),
      known_noise_(Vector::Zero(problem.layout.outputs)) {
  const Observations& data = problem.data;
  for (Index row = 0; row < data.size(); ++row) known_noise_[data.output(row)] += data.known_noise(row);
  problem.comm.sum_in_place(elements(known_noise_));
  known_noise_.array() /= problem.layout.counts.array().max(1);
}

std::span<const Segment> PeriodicLikelihood::batch(const Request& request) const {
  if (request.batch_values <= 0) return segments_;
  std::size_t count = 0;
  for (Index values = 0; count < segments_.size() && values < request.batch_values; ++count) {
    values += segments_[count].size;
  }
  return std::span(segments_).first(count);
}

void PeriodicLikelihood::follow(const Process& process, const Request& request) {
  followed_ = process;
  if (!segments_.empty()) fill_from(process, request);
}

void PeriodicLikelihood::fill_from(const Process& process, const Request& request) {
  has_first_errors_ = false;
  filled_.emplace(torus_, problem_.log, problem_.layout, batch(request),
                  Process{process.covariance, process.noise_variance + known_noise_, process.trend}, problem_.settings,
                  request.interrupted);
}

Likelihood PeriodicLikelihood::evaluate(const Process& process, const Request& request, Index number) {
  if (segments_.empty()) return Likelihood(process);
  const Process& filler = followed_ ? *followed_ : process;
  if (!followed_ || !filled_ || filled_->segments() != std::ssize(batch(request))) fill_from(filler, request);
  Likelihood result(process);
  if (request.value || request.gradient) {
    if (!has_first_errors_) (void)sum_frequencies(filler, {.gradient = false, .interrupted = request.interrupted});
    result = sum_frequencies(process, request);
  }
  result.values = filled_->segments() < std::ssize(segments_) ? filled_->values() : problem_.layout.values;
  if (request.scores > 0) {
    result.scores = draw_scores(torus_, problem_.log, *filled_, process, process.noise_variance + known_noise_, request,
                                Random(request.scores_key).stream(number));
  }
  return result;
}

Likelihood PeriodicLikelihood::sum_frequencies(const Process& process, const Request& request) {
  const PhaseTimer timer(torus_.comm().counters(), "grid.likelihood");
  Likelihood sum;
  first_errors_.resize(torus_.batches().size());
  with_spectrum(torus_, problem_.log, process.covariance, process.noise_variance + known_noise_,
                [&](Spectrum& spectrum) {
                  sum = Likelihood(process);
                  bool definite = true;
                  Interruption interruption(torus_.comm(), request.interrupted);
                  for (std::size_t b = 0; b < torus_.batches().size() && definite; ++b) {
                    interruption.poll();
                    definite = spectrum.load(torus_.batches()[b]);
                    if (definite) add_batch(spectrum, b, process.trend, request.gradient, sum);
                  }
                  interruption.finish();
                  if (!request.gradient) return definite;
                  const Vector adjoint = spectrum.take_adjoint();
                  sum.by_noise = adjoint.tail(sum.by_noise.size());
                  sum.by_kernel = process.covariance.pull_back(adjoint.head(adjoint.size() - sum.by_noise.size()));
                  return definite;
                });
  torus_.comm().counters().add("grid.frequencies", static_cast<double>(torus_.transform().frequencies()));
  has_first_errors_ = true;
  sum.sum_over(torus_.comm());
  sum.value -=
      (static_cast<double>(filled_->values()) * std::log(2 * std::numbers::pi) + filled_->log_determinant()) / 2;
  return sum;
}

void PeriodicLikelihood::add_batch(Spectrum& spectrum, std::size_t b, const Trend& trend, bool gradient,
                                   Likelihood& sum) {
  const Frequencies& batch = torus_.batches()[b];
  const Blocks& inverse = spectrum.inverse();
  const Index segments = filled_->segments(), outputs = torus_.outputs(), rank = inverse.half.columns();
  filled_->gather(batch, trend, columns_);
  inverse.multiply(columns_, solved_, scratch_);
  Lane means = Lane::Zero(), errors = Lane::Zero();
  for (Index i = 0; i < outputs; ++i) {
    for (Index j = 0; j < columns_.columns(); ++j)
      (j < segments ? means : errors) += dot(columns_(i, j), solved_(i, j));
  }
  const auto draws = static_cast<double>(filled_->draws()), count = static_cast<double>(segments);
  errors = (errors / draws).max(1e-30);
  if (!has_first_errors_) first_errors_[b] = errors;
  const Lane ratio = first_errors_[b] / errors, weight = -batch.multiplicity / 2;
  sum.value += (weight * (count * spectrum.log_determinant() + means - first_errors_[b] * ratio.log())).sum();
  if (!gradient) return;

  // The derivative of the bracket in S is n Q - Q x x^H Q - (q0 / q) Q e e^H Q.
  weights_.diagonal = inverse.diagonal;
  for (Lane& entry : weights_.diagonal) entry *= count * weight;
  weights_.left.reset(outputs, columns_.columns() + rank);
  weights_.right.reset(outputs, columns_.columns() + rank);
  const Lane of_mean = -weight, of_error = -weight * ratio / draws, of_half = inverse.sign() * count * weight;
  for (Index i = 0; i < outputs; ++i) {
    for (Index j = 0; j < weights_.left.columns(); ++j) {
      const bool is_solved = j < columns_.columns();
      weights_.right(i, j) = is_solved ? solved_(i, j) : inverse.half(i, j - columns_.columns());
      weights_.left(i, j) = weights_.right(i, j) * (j < segments ? of_mean : (is_solved ? of_error : of_half));
    }
    for (Index s = 0; s < segments; ++s) solved_(i, s) = solved_(i, s) * batch.multiplicity;
  }
  for (Index s = 0; s < segments; ++s) filled_->add_trend_products(batch, trend.basis, s, solved_, s, sum.by_trend);
  spectrum.pull(weights_);
}

}  // namespace ggpcm::grid
