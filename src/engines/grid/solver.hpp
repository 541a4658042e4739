#pragma once

#include <functional>

#include "engines/grid/torus.hpp"

namespace ggpcm::grid {

/// Asked on each rank alone; it may be empty.
using Interruption = std::function<bool()>;
/// Throws Interrupted on every rank if it is true on any. Collective.
void check_interruption(const Communicator& comm, const Interruption& interrupted);

/// When to stop solving A x = b.
struct Stopping {
  double energy;  ///< once a few iterations together have lowered every x^T A x - 2 x^T b by less than this
  int most_iterations;
  Interruption interrupted;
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
