// The structured free energy, F = E_q[log p(y | parameters)] - KL(q || N(0, I)), for q = N(mean, diag(sd^2)).
#pragma once

#include <vector>

#include "inference/process_family.hpp"

namespace ggpcm {

/// mean + sd xi and mean - sd xi for each column xi of the normals, in that order. Such pairs cancel errors of odd
/// order.
[[nodiscard]] std::vector<Vector> antithetic_draws(const Vector& mean, const Vector& sd, const Matrix& normals);

struct FreeEnergy {
  double value = 0;
  Vector by_mean, by_log_sd;  ///< if the request asks for a gradient
};

/// An unbiased estimate from antithetic draws. Collective.
[[nodiscard]] FreeEnergy estimate_free_energy(Engine& engine, const ProcessFamily& family, const Vector& mean,
                                              const Vector& sd, const Matrix& normals, const Request& request);

/// Stochastic ascent of F by Adam, with each parameter's steps in units of its own posterior deviation. It works in
/// windows of steps: each ends at the average of its iterates, and one that gains nothing lowers the rate.
class Ascent {
 public:
  explicit Ascent(Index size);

  /// `share` is the fraction of the data behind the gradient. No mean steps in smaller units than `least_pace`.
  void step(const FreeEnergy& estimate, double share, const Vector& least_pace, Vector& mean, Vector& sd);
  [[nodiscard]] bool window_is_full() const;
  /// Moves to the window's average.
  void close_window(Vector& mean, Vector& sd);
  /// Takes F after a window, estimated from the same random numbers every time.
  void judge(double free_energy, double tolerance);
  /// How many windows have gained nothing.
  [[nodiscard]] int stalls() const { return stalls_; }
  [[nodiscard]] bool converged() const;

  [[nodiscard]] Record to_record() const;
  [[nodiscard]] static Ascent from_record(const Record& record);

 private:
  Matrix momentum_, mean_square_, window_sum_;  // a column for the mean and one for log sd
  int steps_ = 0, window_steps_ = 0, stalls_ = 0;
  double best_ = -1e300;
};

}  // namespace ggpcm
