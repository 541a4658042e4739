#pragma once

#include <functional>

#include "ggpcm/linalg/matrix.hpp"

namespace ggpcm {

/// Returns the value at x and sets the gradient. It may throw NumericalError, and the search then steps back.
using Objective = std::function<double(const Vector& x, Vector& gradient)>;

struct QuasiNewtonOptions {
  int max_iterations = 200;
  double tolerance = 1e-3;  ///< converged when the last `patience` iterations together gain less than this
  int patience = 5;
  Vector lower, upper;  ///< bounds; empty, or infinite, for none
  /// Called after each iteration; return false to stop.
  std::function<bool(const Vector& x, double value)> observer;
};

struct QuasiNewtonResult {
  Vector x;
  double value = 0;
  int iterations = 0;
  bool converged = false;
  bool interrupted = false;
};

/// Maximises by L-BFGS-B. Ranks that see the same values take the same steps, so the objective may be collective.
QuasiNewtonResult maximise(const Objective& objective, const Vector& start, const QuasiNewtonOptions& options);

/// The largest error of `gradient` against central differences of `value`, relative to the gradient's largest entry.
double gradient_error(const std::function<double(const Vector&)>& value, const Vector& x, const Vector& gradient,
                      double step = 1e-5);

}  // namespace ggpcm
