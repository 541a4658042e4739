// The quasi-Newton finish: L-BFGS on the free energy with q(x) maximised out, in all the parameters at once.
#pragma once

#include <functional>
#include <vector>

#include "ggpcm/linalg/quasi_newton.hpp"
#include "inference/mean_field/free_energy.hpp"

namespace ggpcm::mean_field {

/// Coordinates around some parameters, the origin, in which the curvature at a fixed q(x) is about the identity. Every
/// call but the bounds is collective.
class Coordinates {
 public:
  Coordinates(const FreeEnergy& energy, Parameters origin, const Evaluation& at);

  [[nodiscard]] Index size() const { return scales_.size() + scalars_begin_; }
  [[nodiscard]] Parameters parameters(const Vector& x) const;
  [[nodiscard]] Vector pull_back(const Vector& x, const Parameters& gradient) const;
  void set_bounds(QuasiNewtonOptions& options) const;

 private:
  [[nodiscard]] Index triangle_begin(Index pair) const;

  const FreeEnergy& energy_;
  Parameters origin_;
  Range pairs_;
  std::vector<Matrix> factors_;  // of the filters' precision, for the outputs whose first pair is this rank's
  Index scalars_begin_;          // after the means and the roots' triangles
  Vector scalars_, scales_;      // the origin's log noise, log amplitude, log decay and trend, and their units
};

/// Called after each iteration; returns false to stop.
using FinishObserver = std::function<bool(const Parameters&, const EnergyTerms&)>;

/// Runs at most `iterations`, reporting each improvement, and returns whether it converged. Collective.
bool finish(const FreeEnergy& energy, Parameters start, int iterations, const FinishObserver& observer);

}  // namespace ggpcm::mean_field
