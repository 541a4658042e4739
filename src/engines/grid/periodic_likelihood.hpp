// The likelihood of data that are part of a periodic process (Guinness 2019). A process with spectrum S0 completes n
// segments: x is their conditional mean, and e the error of a conditional draw. Then, with Q = S^-1 at each frequency,
//   log p = -1/2 sum_w [ n log |S| + x^H Q x + q0 log(q / q0) ] + constant,      q = e^H Q e,  q0 its value at S0.
// With q in place of its logarithm this would be the objective of stochastic EM, which has the same gradient at S0,
// but the curvature of complete data. The logarithm takes that of the gaps out again, as MacKay's update does, and is
// exact for a change of scale. The constant makes the value at S0 an estimate of the observed data's.
#pragma once

#include "engines/grid/filled_data.hpp"
#include "engines/grid/predictor.hpp"

namespace ggpcm::grid {

/// Everything is collective.
class PeriodicLikelihood {
 public:
  /// The problem must outlive it.
  explicit PeriodicLikelihood(const Problem& problem);

  void follow(const Process& process, const Request& request);
  /// `number` is the process's place in the call.
  [[nodiscard]] Likelihood evaluate(const Process& process, const Request& request, Index number);

 private:
  /// The first segments, whose values reach the batch's.
  [[nodiscard]] std::span<const Segment> batch(const Request& request) const;
  void fill_from(const Process& process, const Request& request);
  /// The first call after a filling sets q0.
  [[nodiscard]] Likelihood sum_frequencies(const Process& process, const Request& request);
  /// Adds the loaded batch of frequencies, which is number `b`.
  void add_batch(Spectrum& spectrum, std::size_t b, const Trend& trend, bool gradient, Likelihood& sum);

  const Problem& problem_;
  Torus torus_;
  std::vector<Segment> segments_;
  Vector known_noise_;  // each output's mean
  std::optional<Process> followed_;
  std::optional<FilledData> filled_;
  std::vector<Lane> first_errors_;  // q0, by batch
  bool has_first_errors_ = false;
  LaneMatrix columns_, solved_, scratch_;
  Weights weights_;
};

}  // namespace ggpcm::grid
