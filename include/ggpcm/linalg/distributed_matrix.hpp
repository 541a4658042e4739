// Dense algebra over many ranks, on ScaLAPACK. The free functions mirror those of factor.hpp: L is lower triangular,
// and symmetric matrices are read from their lower triangle. All are collective, on matrices that share one grid.
#pragma once

#include <array>

#include "ggpcm/linalg/factor.hpp"
#include "ggpcm/parallel/communicator.hpp"

namespace ggpcm {

/// Deals blocks of indices out to `parts` owners in turn; this is the view of owner `part`.
struct CyclicAxis {
  Index block = 1;
  int parts = 1;
  int part = 0;

  [[nodiscard]] int owner(Index global) const { return static_cast<int>(global / block % parts); }
  [[nodiscard]] Index global(Index local) const { return (local / block * parts + part) * block + local % block; }
  /// How many of the indices below `global` are this owner's. For one of its own, that is the local index.
  [[nodiscard]] Index count_below(Index global) const;
};

/// Owns a BLACS grid: the ranks of a communicator in a nearly square array, row by row.
class ProcessGrid {
 public:
  /// Matrices are dealt out in tiles of block x block. Collective.
  explicit ProcessGrid(const Communicator& comm, Index block = 128);
  ProcessGrid(const ProcessGrid&) = delete;
  ProcessGrid& operator=(const ProcessGrid&) = delete;
  ~ProcessGrid();

  [[nodiscard]] const Communicator& comm() const { return comm_; }
  [[nodiscard]] const CyclicAxis& rows() const { return rows_; }
  [[nodiscard]] const CyclicAxis& columns() const { return columns_; }
  /// The ranks in this one's row of the array, and in its column.
  [[nodiscard]] const Communicator& own_row() const { return own_row_; }
  [[nodiscard]] const Communicator& own_column() const { return own_column_; }
  [[nodiscard]] int context() const { return context_; }
  /// The rank that holds an entry of a matrix.
  [[nodiscard]] int owner(Index row, Index column) const {
    return rows_.owner(row) * columns_.parts + columns_.owner(column);
  }

 private:
  Communicator comm_;
  CyclicAxis rows_, columns_;
  Communicator own_row_, own_column_;
  int system_handle_, context_;
};

/// A 2-D block-cyclic matrix. The grid must outlive it. Matrices of one shape add and scale through local().
class DistributedMatrix {
 public:
  /// Zeros. Not collective.
  DistributedMatrix(const ProcessGrid& grid, Index rows, Index columns);
  /// Keeps this rank's part of a matrix that every rank has. Not collective.
  [[nodiscard]] static DistributedMatrix from_replicated(const ProcessGrid& grid, const ConstMatrixRef& whole);
  /// Deals out a matrix that only `rank` has; the others may pass an empty one. Collective.
  [[nodiscard]] static DistributedMatrix from_rank(const ProcessGrid& grid, const Matrix& whole, int rank);
  /// The whole matrix, on every rank. Collective.
  [[nodiscard]] Matrix to_replicated() const;
  /// The whole matrix on `rank`, and an empty one elsewhere. Collective.
  [[nodiscard]] Matrix to_rank(int rank) const;

  [[nodiscard]] const ProcessGrid& grid() const { return *grid_; }
  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index columns() const { return columns_; }
  /// This rank's entries: local()(i, j) is entry (global_row(i), global_column(j)). Do not resize it.
  [[nodiscard]] Matrix& local() { return local_; }
  [[nodiscard]] const Matrix& local() const { return local_; }
  [[nodiscard]] Index global_row(Index i) const { return grid_->rows().global(i); }
  [[nodiscard]] Index global_column(Index j) const { return grid_->columns().global(j); }

  /// An entry, or null if another rank holds it.
  [[nodiscard]] double* find(Index row, Index column);
  [[nodiscard]] const double* find(Index row, Index column) const;
  /// On every rank. Collective.
  [[nodiscard]] Vector diagonal() const;
  void add_to_diagonal(const Vector& amounts);
  void clear_above_diagonal();
  /// Copies the lower triangle to the upper. Collective.
  void mirror_lower();
  /// Collective.
  [[nodiscard]] DistributedMatrix transposed() const;

  /// ScaLAPACK's description of the matrix.
  [[nodiscard]] std::array<int, 9> descriptor() const;

 private:
  const ProcessGrid* grid_;
  Index rows_, columns_;
  Matrix local_;
};

/// Overwrites the lower triangle with L, where A = L L^T. False, on every rank, if A is not positive definite.
[[nodiscard]] bool cholesky_in_place(DistributedMatrix& a);
/// log |L L^T|
[[nodiscard]] double log_determinant(const DistributedMatrix& factor);
/// B <- L^-1 B
void solve_lower(const DistributedMatrix& factor, DistributedMatrix& b);
/// B <- L^-T B
void solve_lower_transposed(const DistributedMatrix& factor, DistributedMatrix& b);
/// Overwrites L with the lower triangle of (L L^T)^-1.
void invert_from_cholesky(DistributedMatrix& factor);
/// lower(C) <- scale op(A) op(A)^T + keep lower(C)
void add_outer_product(double scale, const DistributedMatrix& a, Op op, double keep, DistributedMatrix& c);
/// C <- scale op(A) op(B) + keep C
void multiply(double scale, const DistributedMatrix& a, Op op_a, const DistributedMatrix& b, Op op_b, double keep,
              DistributedMatrix& c);
/// Overwrites A with its eigenvectors, and returns the eigenvalues, ascending, on every rank.
[[nodiscard]] Vector symmetric_eigen_in_place(DistributedMatrix& a);

}  // namespace ggpcm
