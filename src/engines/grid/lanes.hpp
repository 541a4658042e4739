// Small complex matrices at several frequencies at once, so that each operation fills a vector register.
#pragma once

#include <vector>

#include "ggpcm/linalg/matrix.hpp"

namespace ggpcm::grid {

inline constexpr int kLanes = 8;
using Lane = Eigen::Array<double, kLanes, 1>;

struct ComplexLane {
  Lane re = Lane::Zero(), im = Lane::Zero();

  [[nodiscard]] Complex get(int lane) const { return {re[lane], im[lane]}; }
  void set(int lane, Complex value) {
    re[lane] = value.real();
    im[lane] = value.imag();
  }
  [[nodiscard]] Lane norm() const { return re * re + im * im; }
  ComplexLane& operator+=(const ComplexLane& b) { return *this = {re + b.re, im + b.im}; }
  ComplexLane& operator-=(const ComplexLane& b) { return *this = {re - b.re, im - b.im}; }
};
inline ComplexLane conj(const ComplexLane& a) { return {a.re, -a.im}; }
inline ComplexLane operator*(const ComplexLane& a, const Lane& b) { return {a.re * b, a.im * b}; }
inline ComplexLane operator*(const ComplexLane& a, const ComplexLane& b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

class LaneMatrix {
 public:
  LaneMatrix(Index rows, Index columns) : rows_(rows), columns_(columns), entries_(rows * columns) {}
  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index columns() const { return columns_; }
  ComplexLane& operator()(Index i, Index j) { return entries_[i * columns_ + j]; }
  const ComplexLane& operator()(Index i, Index j) const { return entries_[i * columns_ + j]; }
  /// Of a square matrix.
  void adjoint_in_place();

 private:
  Index rows_, columns_;
  std::vector<ComplexLane> entries_;
};

/// Overwrites the lower triangle with L, where A = L L^H. False unless A is positive definite in every lane.
[[nodiscard]] bool cholesky_in_place(LaneMatrix& a);
/// B <- L^-1 B
void solve_lower(const LaneMatrix& factor, LaneMatrix& b);
/// B <- L^-H B
void solve_lower_adjoint(const LaneMatrix& factor, LaneMatrix& b);
/// Sum over j of A(i, j) conj(B(k, j)).
[[nodiscard]] ComplexLane row_product(const LaneMatrix& a, Index i, const LaneMatrix& b, Index k);
/// A square L with L L^H = A A^H, by Gram-Schmidt on the rows, which need not be independent.
[[nodiscard]] LaneMatrix square_root_of_outer_product(LaneMatrix a);

}  // namespace ggpcm::grid
