#pragma once

#include "ggpcm/linalg/quasi_newton.hpp"
#include "inference/mean_field/sites.hpp"

namespace ggpcm::mean_field {

/// Coordinates around some parameters, the origin, in which the free energy's curvature is about the identity.
///
/// The curvature at a fixed q(x) gives most of them. It is far too high along moves that the excitations can undo: a
/// convolution of every output's filters with one M x M filter, and a shift of the trends that a constant excitation
/// would give. Those moves get further coordinates of their own, scaled by the priors' curvature alone. In order:
/// means, convolutions, shifts, the covariances' triangles, then log noise, log amplitude, log decay and trend.
/// Every call but size and set_bounds is collective.
class Coordinates {
 public:
  Coordinates(const FreeEnergy& energy, Parameters origin, const Evaluation& at);

  [[nodiscard]] Index size() const { return triangle_begin(origin_.mean.cols()) + scales_.size(); }
  [[nodiscard]] Parameters parameters(const Vector& x) const;
  /// The gradient in x, given parameters(x) and the evaluation there.
  [[nodiscard]] Vector gradient(const Vector& x, const Parameters& parameters, const Evaluation& at) const;
  void set_bounds(QuasiNewtonOptions& options) const;

 private:
  [[nodiscard]] Index shifts_begin() const;
  [[nodiscard]] Index triangle_begin(Index pair) const;
  void measure_prior_curvature(const Evaluation& at);

  const FreeEnergy& energy_;
  Parameters origin_;
  Sites sites_;
  Range pairs_;
  Matrix convolutions_;      // (taps outputs) x (taps M): from one excitation's coordinates to its whitened filters
  Matrix shifts_;            // outputs x M
  Vector scalars_, scales_;  // the origin's log noise, log amplitude, log decay and trend, and their units
};

}  // namespace ggpcm::mean_field
