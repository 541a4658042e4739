#pragma once

#include <functional>

#include "engines/grid/torus.hpp"

namespace ggpcm::grid {

/// As Request::interrupted.
using Interrupt = std::function<bool()>;

/// When to stop solving A x = b.
struct Stopping {
  double energy;  ///< once a few iterations together have lowered every x^T A x - 2 x^T b by less than this
  int most_iterations;
  Interrupt interrupted;
};

/// Conjugate gradients from 0, for several right-hand sides at once. Collective.
class Solver {
 public:
  /// In place, on several vectors.
  using Operator = std::function<void(Fields&)>;
  Solver(const Communicator& comm, const Operator& multiply, const Operator& precondition, Fields b,
         const Stopping& stopping);

  [[nodiscard]] Fields& solutions() { return solutions_; }
  [[nodiscard]] bool converged() const { return converged_; }
  /// With M^-1 the preconditioner and c = M^-1/2 b, Gauss's quadrature for c^T f(M^-1/2 A M^-1/2) c.
  [[nodiscard]] double quadrature(Index column, const std::function<double(double)>& f) const;

 private:
  Fields solutions_;
  std::vector<Vector> steps_, energies_;  // of each iteration, by column: alpha and r^T M^-1 r
  bool converged_ = false;
};

}  // namespace ggpcm::grid
