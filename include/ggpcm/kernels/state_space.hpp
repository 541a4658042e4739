// The linear state-space model of Bruinsma (2016), Models 1 and 2 and Appendix A:
//   s' = A s + B x,    f = C s + D x,    x white noise of unit spectral density.
#pragma once

#include <vector>

#include "ggpcm/kernels/covariance.hpp"
#include "ggpcm/linalg/random.hpp"

namespace ggpcm {

struct StateSpace {
  Matrix a;  ///< states x states
  Matrix b;  ///< states x excitations
  Matrix c;  ///< outputs x states
  Matrix d;  ///< outputs x excitations; empty for zero

  /// Whether white noise reaches the outputs directly, so that their variance is infinite.
  [[nodiscard]] bool feeds_through() const { return !d.isZero(0); }
};

/// Throws InputError unless the matrices are finite and their shapes agree.
void validate(const StateSpace& system);

/// The system driven by an excitation with the spectrum 1 / (1 + (2 pi nu memory)^2), which tends to white noise as
/// `memory` tends to 0. The excitation becomes part of the state, so the result has no D.
[[nodiscard]] StateSpace with_coloured_excitation(const StateSpace& system, double memory);

/// The covariance K(r) = C exp(A r) P C^T at r >= 0, where A P + P A^T + B B^T = 0. Its filters are the impulse
/// response C exp(A t) B. Throws InputError if the system is not stable or feeds through.
[[nodiscard]] std::shared_ptr<const Term> make_state_space_term(const StateSpace& system);

/// A system whose matrices move linearly between knots, and are constant before the first and after the last.
class VaryingSystem {
 public:
  /// Throws InputError unless the times increase, the shapes agree, the first system is stable and none feeds through.
  VaryingSystem(std::vector<double> times, std::vector<StateSpace> systems);

  /// The outputs (times x outputs) of one path for each generator, at times in ascending order. A path is stationary
  /// until the first knot. The error of its covariance is of second order in the change of the system over a step.
  [[nodiscard]] std::vector<Matrix> simulate(const Vector& times, const std::vector<Random>& generators) const;
  /// H(start + lag, start) for ascending lags, laid out like Term::filters.
  [[nodiscard]] Matrix impulse_response(double start, const Vector& lags) const;

 private:
  struct Transition;
  [[nodiscard]] StateSpace at(double time) const;
  [[nodiscard]] Transition transition(double from, double to) const;

  std::vector<double> times_;
  std::vector<StateSpace> systems_;
};

}  // namespace ggpcm
