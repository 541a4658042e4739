#pragma once

#include <memory>
#include <span>
#include <vector>

#include "ggpcm/data/layout.hpp"
#include "ggpcm/data/trend.hpp"
#include "ggpcm/engines/prediction.hpp"
#include "ggpcm/kernels/covariance.hpp"
#include "ggpcm/parallel/log.hpp"

namespace ggpcm {

/// A Gaussian process with nothing left to learn: y = trend + f + noise, independently in each replicate.
struct Process {
  Covariance covariance;
  Vector noise_variance;  ///< per output; a value's known noise is added to it
  Trend trend;
};

/// A log likelihood and its gradient. The same on every rank.
struct Likelihood {
  double value = 0;
  Vector by_kernel;  ///< in the kernel's parameters
  Vector by_noise;   ///< in each output's noise variance
  Matrix by_trend;   ///< in the trend's coefficients

  Likelihood() = default;
  /// Zeros of the right shapes.
  explicit Likelihood(const Process& process);
  /// Replaces each rank's share by the total. Collective.
  void sum_over(const Communicator& comm);
};

/// What to evaluate.
struct Request {
  bool gradient = true;
  /// If positive, an engine may give an unbiased estimate from about this many values, chosen by `subset_key`.
  Index subset_values = 0;
  std::uint64_t subset_key = 0;
};

/// Gaussian computations on distributed observations, for any covariance. Every call is collective. The communicator
/// and the log must outlive the engine, and the engine its predictors.
class Engine {
 public:
  virtual ~Engine() = default;

  /// The log likelihood of each process. Throws NumericalError, on all ranks, if bounded jitter cannot rescue one.
  [[nodiscard]] virtual std::vector<Likelihood> evaluate(std::span<const Process> processes,
                                                         const Request& request) = 0;
  [[nodiscard]] Likelihood evaluate_one(const Process& process, const Request& request = {}) {
    return std::move(evaluate({&process, 1}, request).front());
  }
  /// Lets an approximation suit itself to a metric (Covariance::metric). Likelihoods are comparable only between calls.
  virtual void adapt(const Matrix& /*metric*/) {}
  /// The equally weighted mixture of the processes' posteriors.
  [[nodiscard]] virtual std::unique_ptr<Predictor> condition(std::vector<Process> processes) = 0;
};

}  // namespace ggpcm
