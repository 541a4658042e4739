// Factorisations, solves and products of matrices that fit in the cache. At such sizes LAPACK spends most of its time
// copying panels; these work in place, on tiles held in registers. Large orders go to LAPACK.
#pragma once

#include "ggpcm/linalg/matrix.hpp"

namespace ggpcm {

inline constexpr Index kLargestInCache = 640;  ///< the order beyond which LAPACK's copies pay for themselves

/// A matrix that is padded with zeros to whole vector registers both ways, and keeps its storage when resized.
class PackedMatrix {
 public:
  using View = Eigen::Map<Matrix, Eigen::Unaligned, Eigen::OuterStride<>>;
  using ConstView = Eigen::Map<const Matrix, Eigen::Unaligned, Eigen::OuterStride<>>;

  /// The entries are then undefined.
  View resize(Index rows, Index columns);
  View set_zero(Index rows, Index columns);
  View set_identity(Index order);
  /// Makes a triangular matrix fit to solve with. A factorisation does this itself.
  void pad_with_identity();

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return columns_; }
  [[nodiscard]] Index stride() const { return stride_; }
  [[nodiscard]] View view() { return {storage_.data(), rows_, columns_, Eigen::OuterStride<>(stride_)}; }
  [[nodiscard]] ConstView view() const { return {storage_.data(), rows_, columns_, Eigen::OuterStride<>(stride_)}; }
  [[nodiscard]] double& operator()(Index row, Index column) { return storage_.data()[row + column * stride_]; }
  [[nodiscard]] const double& operator()(Index row, Index column) const {
    return storage_.data()[row + column * stride_];
  }

 private:
  void reshape(Index rows, Index columns);

  Vector storage_;
  Index rows_ = 0, columns_ = 0, stride_ = 0;
};

/// Overwrites the lower triangle with L, where A = L L^T. False if A is not positive definite.
[[nodiscard]] bool cholesky_in_place(PackedMatrix& a);
/// Each row x becomes L^-1 x.
void solve_rows(const PackedMatrix& factor, PackedMatrix& rows);
/// Each row x becomes L^-T x.
void solve_rows_transposed(const PackedMatrix& factor, PackedMatrix& rows);
/// root <- L^-T, so that (L L^T)^-1 = root root^T.
void invert_transposed(const PackedMatrix& factor, PackedMatrix& root);

void transpose(const PackedMatrix& a, PackedMatrix& transposed);

enum class Part { whole, lower };
/// C <- A B^T. With Part::lower, what lies above the diagonal is then undefined.
void set_product(const PackedMatrix& a, const PackedMatrix& b, Part part, PackedMatrix& c);
/// C <- C + A B^T, likewise.
void add_product(const PackedMatrix& a, const PackedMatrix& b, Part part, PackedMatrix& c);
/// lower(C) <- R R^T, for an R that is zero below its diagonal.
void set_square_of_upper(const PackedMatrix& root, PackedMatrix& c);

}  // namespace ggpcm
