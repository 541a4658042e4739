#pragma once

#include <functional>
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

/// A log likelihood, its gradient and its expected information. All but the scores are the same on every rank.
struct Likelihood {
  double value = 0;
  Vector by_kernel;  ///< in the kernel's parameters
  Vector by_noise;   ///< in each output's noise variance
  Matrix by_trend;   ///< in the trend's coefficients
  Index values = 0;  ///< how many values it is the likelihood of; 0 stands for all
  /// This rank's rows of a random matrix S whose S^T S has the expected information as its mean. Columns are as in
  /// gradient().
  RowMatrix scores;

  Likelihood() = default;
  /// Zeros of the right shapes.
  explicit Likelihood(const Process& process);
  /// by_kernel, by_noise and by_trend, end to end.
  [[nodiscard]] Vector gradient() const;
  /// Replaces each rank's share by the total. Collective.
  void sum_over(const Communicator& comm);
};

/// What to evaluate.
struct Request {
  bool gradient = true;
  /// If positive, an engine may give an unbiased estimate from about this many values, chosen by `subset_key`.
  Index subset_values = 0;
  std::uint64_t subset_key = 0;
  /// If positive, an engine may take about this many values as if they were all the data. A larger batch contains a
  /// smaller one.
  Index batch_values = 0;
  /// About how many rows of scores to give for each process, over all ranks. The dense engine gives none.
  Index scores = 0;
  std::uint64_t scores_key = 0;  ///< of their random numbers; each process of a call has a stream of its own
  bool value = true;             ///< false, without a gradient, asks for the scores alone
  /// Asked often, on each rank alone. Once it is true anywhere, the call throws Interrupted on every rank.
  std::function<bool()> interrupted;
};

class Interrupted : public std::exception {};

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
  /// Lets an approximation that fills gaps fill them from this process. Until the next call the likelihood is a smooth
  /// function that does not depend on earlier calls, and its gradient at this process estimates the data's own.
  virtual void follow(const Process& /*process*/, const Request& /*request*/) {}
  /// The equally weighted mixture of the processes' posteriors.
  [[nodiscard]] virtual std::unique_ptr<Predictor> condition(std::vector<Process> processes) = 0;
};

}  // namespace ggpcm
