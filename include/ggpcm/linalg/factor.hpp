// Dense BLAS and LAPACK on one rank. L is lower triangular; symmetric matrices are read from their lower triangle.
#pragma once

#include <array>

#include "ggpcm/linalg/matrix.hpp"

namespace ggpcm {

/// The jitters tried in turn on a covariance matrix, as fractions of its diagonal.
inline constexpr std::array<double, 5> kJitters = {0.0, 1e-10, 1e-8, 1e-6, 1e-4};

void set_blas_threads(int threads);

/// Overwrites the lower triangle with L, where A = L L^T. False if A is not positive definite.
[[nodiscard]] bool cholesky_in_place(MatrixRef a);
/// L, with zeros above the diagonal. Throws NumericalError if A is not positive definite.
[[nodiscard]] Matrix cholesky(Matrix a);
/// log |L L^T|
[[nodiscard]] double log_determinant(const ConstMatrixRef& factor);
/// B <- L^-1 B
void solve_lower(const ConstMatrixRef& factor, MatrixRef b);
/// B <- L^-T B
void solve_lower_transposed(const ConstMatrixRef& factor, MatrixRef b);
/// (L L^T)^-1, both triangles.
[[nodiscard]] Matrix inverse_from_cholesky(Matrix factor);
/// lower(C) <- scale A A^T + keep lower(C)
void add_outer_product(double scale, const ConstMatrixRef& a, double keep, MatrixRef c);

enum class Op { plain, transposed };
/// C <- scale op(A) op(B) + keep C
void multiply(double scale, const ConstMatrixRef& a, Op op_a, const ConstMatrixRef& b, Op op_b, double keep,
              MatrixRef c);

struct SymmetricEigen {
  Vector values;  ///< ascending
  Matrix vectors;
};
[[nodiscard]] SymmetricEigen symmetric_eigen(Matrix a);

}  // namespace ggpcm
