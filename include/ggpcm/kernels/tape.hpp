// Reverse-mode differentiation of the small map from a kernel's parameters to its terms' coefficients. The work that
// grows with the data, from coefficients to values on lags, has hand-written reverse passes (see Term).
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ggpcm/linalg/matrix.hpp"

namespace ggpcm {

class Tape;

/// A number that remembers how it was computed. One made from a double is a constant.
struct Real {
  Real(double constant = 0) : value(constant) {}
  double value;
  Tape* tape = nullptr;
  int node = 0;
};
using Reals = std::vector<Real>;

class Tape {
 public:
  /// Given the adjoint of a bulk operation's outputs, returns that of its inputs.
  using Reverse = std::function<Vector(const Vector& output_adjoint)>;

  /// New independent variables.
  Reals variables(const Vector& values);
  /// The gradient, for the first `count` variables, of sum_k adjoint[k] outputs[k].
  [[nodiscard]] Vector gradient(std::span<const Real> outputs, const Vector& adjoint, Index count) const;

  /// A result with its partial derivatives in one or two arguments.
  static Real record(double value, Real a, double by_a, Real b = {}, double by_b = 0);
  /// The results of an operation on many numbers that brings its own reverse pass.
  static Reals record(const Vector& values, std::span<const Real> inputs, Reverse reverse);

 private:
  struct Node {
    int a = 0, b = 0;
    double by_a = 0, by_b = 0;
  };
  struct Bulk {
    int first_output, outputs;
    std::vector<int> inputs;
    Reverse reverse;
  };
  std::vector<Node> nodes_ = {Node{}};  // node 0 absorbs the adjoints of constants
  std::vector<Bulk> bulk_;
};

[[nodiscard]] Vector values_of(std::span<const Real> reals);

inline Real operator+(Real a, Real b) { return Tape::record(a.value + b.value, a, 1, b, 1); }
inline Real operator-(Real a, Real b) { return Tape::record(a.value - b.value, a, 1, b, -1); }
inline Real operator*(Real a, Real b) { return Tape::record(a.value * b.value, a, b.value, b, a.value); }
inline Real operator/(Real a, Real b) {
  return Tape::record(a.value / b.value, a, 1 / b.value, b, -a.value / (b.value * b.value));
}
inline Real operator-(Real a) { return Tape::record(-a.value, a, -1); }
inline Real& operator+=(Real& a, Real b) { return a = a + b; }
inline Real& operator-=(Real& a, Real b) { return a = a - b; }
inline Real& operator*=(Real& a, Real b) { return a = a * b; }
Real exp(Real a);
Real log(Real a);
Real sqrt(Real a);
Real sin(Real a);
Real cos(Real a);
Real tanh(Real a);

/// x near 0, and never beyond (lower, upper), where lower < 0 < upper. It is smooth, so no optimiser needs bounds.
Real soft_clamp(Real x, double lower, double upper);

}  // namespace ggpcm
