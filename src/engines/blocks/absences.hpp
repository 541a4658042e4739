#pragma once

#include <span>

#include "linalg/packed.hpp"

namespace ggpcm {

/// Integrates absent entries out of a Gaussian whose factor is known, so that vectors with different gaps can share it.
/// With Q = K^-1, and r filled at its absent entries m with their conditional means,
///   log p(r present) = log p(r) - log |Q_mm / 2 pi| / 2,
/// and the derivative in K is that of log p(r), plus Q_:m Q_mm^-1 Q_m: / 2.
class Absences {
 public:
  /// For the first `order` entries, from L^-T. False if K is too ill conditioned for products with Q to be accurate.
  [[nodiscard]] bool reset(const PackedMatrix& factor, const PackedMatrix& root, Index order);
  /// Fills r, whose absent entries are 0, and returns -log |Q_mm / 2 pi| / 2. `absent` rises, and may go on beyond the
  /// order.
  [[nodiscard]] double fill(std::span<const int> absent, double* r, bool gradient);
  /// Adds `weight` times the further derivative of all that were filled to the lower triangle of `weights`.
  void add_weights(double weight, PackedMatrix& weights);

 private:
  PackedMatrix precision_, spread_;  // Q, and the sum of the Q_mm^-1, each at its own entries
  PackedMatrix small_, root_, means_;
};

}  // namespace ggpcm
