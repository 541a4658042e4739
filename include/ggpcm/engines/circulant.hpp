#pragma once

#include <memory>

#include "ggpcm/kernels/covariance.hpp"
#include "ggpcm/linalg/fourier.hpp"

namespace ggpcm {

/// The block-circulant approximation C of the covariance matrix of N outputs on a grid (Bruinsma 2016, Appendix E).
/// Its entry for output i in cell a and output k in cell b is K_ik(r), where r is the shortest signed lag from b to a
/// round the torus; on an even axis, the lags n / 2 and -n / 2 are averaged. (The thesis mirrors lags, which erases
/// delays.) A Fourier transform turns C into one Hermitian N x N block per frequency, so for Y cells it is set up in
/// O(N^2 Y log Y + N^3 Y) and applied in O(N Y log Y + N^2 Y).
///
/// Vectors are the columns of matrices that hold this rank's rows: row (cell - cells().begin) N + output, with cells
/// numbered last axis fastest. Everything but cells() is collective.
class BlockCirculant {
 public:
  /// `step` is per axis. `noise_variance`, per output, is added to the diagonal.
  BlockCirculant(const Communicator& comm, const GridShape& shape, const Vector& step, const Covariance& covariance,
                 const Vector& noise_variance);
  BlockCirculant(BlockCirculant&&) noexcept;
  ~BlockCirculant();

  /// This rank's cells; there may be none.
  [[nodiscard]] Range cells() const;
  /// C V
  [[nodiscard]] Matrix multiply(const Matrix& v) const;

  // The rest throw NumericalError unless C is positive definite, which it need not be if K reaches round the torus.

  /// log |C|: Algorithm 1.
  [[nodiscard]] double log_determinant();
  /// C^-1 V
  [[nodiscard]] Matrix solve(const Matrix& v);
  /// U^T C^-1 V, on every rank: Algorithm 2.
  [[nodiscard]] Matrix inverse_product(const Matrix& u, const Matrix& v);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ggpcm
