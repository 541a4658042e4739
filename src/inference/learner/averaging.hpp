// Where the data determine the parameters loosely, the mode misleads. Then q = N(m, (1 + E_q I)^-1), and m takes
// natural-gradient steps on E_q log p(y, z). Averaging I over q is what keeps draws from leaving the curved ridges of
// the posterior: a direction that is flat at m, such as a rotation of the mixing, is no longer flat at a draw.
#pragma once

#include "inference/learner/climb.hpp"

namespace ggpcm::learner {

/// All that one round hands to the next.
struct Averaging {
  Matrix deviations;  ///< draws of the free parameters' departure from m, in columns; empty before the first round
  int rounds = 0, stalls = 0;
  double free_energy = 0;

  [[nodiscard]] bool converged() const;
  [[nodiscard]] Record to_record() const;
  [[nodiscard]] static Averaging from_record(const Record& record);
};

/// mean + deviation and mean - deviation for each column, in that order. Such pairs cancel errors of odd order.
[[nodiscard]] std::vector<Vector> antithetic_draws(const ProcessFamily& family, const Vector& mean,
                                                   const Matrix& deviations);

/// Measures E_q I, steps, and ends at the average of its steps. Returns each step's estimate of the free energy.
[[nodiscard]] std::vector<double> averaging_round(Objective& objective, const ProcessFamily& family, Climb& climb,
                                                  int most_steps, Vector& mean, Averaging& averaging);

}  // namespace ggpcm::learner
