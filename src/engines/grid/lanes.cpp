#include "engines/grid/lanes.hpp"

namespace ggpcm::grid {

void LaneMatrix::adjoint_in_place() {
  for (Index i = 0; i < rows_; ++i) {
    for (Index j = 0; j <= i; ++j) {
      const ComplexLane below = (*this)(i, j);
      (*this)(i, j) = conj((*this)(j, i));
      (*this)(j, i) = conj(below);
    }
  }
}

bool cholesky_in_place(LaneMatrix& a) {
  for (Index j = 0; j < a.rows(); ++j) {
    Lane pivot = a(j, j).re;
    for (Index k = 0; k < j; ++k) pivot -= a(j, k).norm();
    if (!(pivot > 0).all() || !pivot.allFinite()) return false;
    a(j, j) = {pivot.sqrt(), Lane::Zero()};
    const Lane inverse = a(j, j).re.inverse();
    for (Index i = j + 1; i < a.rows(); ++i) {
      ComplexLane entry = a(i, j);
      for (Index k = 0; k < j; ++k) entry -= a(i, k) * conj(a(j, k));
      a(i, j) = entry * inverse;
    }
  }
  return true;
}

void solve_lower(const LaneMatrix& factor, LaneMatrix& b) {
  for (Index i = 0; i < b.rows(); ++i) {
    const Lane inverse = factor(i, i).re.inverse();
    for (Index j = 0; j < b.columns(); ++j) {
      ComplexLane entry = b(i, j);
      for (Index k = 0; k < i; ++k) entry -= factor(i, k) * b(k, j);
      b(i, j) = entry * inverse;
    }
  }
}

void solve_lower_adjoint(const LaneMatrix& factor, LaneMatrix& b) {
  for (Index i = b.rows() - 1; i >= 0; --i) {
    const Lane inverse = factor(i, i).re.inverse();
    for (Index j = 0; j < b.columns(); ++j) {
      ComplexLane entry = b(i, j);
      for (Index k = i + 1; k < b.rows(); ++k) entry -= conj(factor(k, i)) * b(k, j);
      b(i, j) = entry * inverse;
    }
  }
}

ComplexLane row_product(const LaneMatrix& a, Index i, const LaneMatrix& b, Index k) {
  ComplexLane sum;
  for (Index j = 0; j < a.columns(); ++j) sum += a(i, j) * conj(b(k, j));
  return sum;
}

LaneMatrix square_root_of_outer_product(LaneMatrix a) {
  LaneMatrix root(a.rows(), a.rows());
  for (Index k = 0; k < a.rows(); ++k) {
    root(k, k).re = row_product(a, k, a, k).re.sqrt();
    const Lane inverse = (root(k, k).re > 1e-100).select(root(k, k).re.inverse(), 0);
    for (Index j = 0; j < a.columns(); ++j) a(k, j) = a(k, j) * inverse;
    for (Index i = k + 1; i < a.rows(); ++i) {
      root(i, k) = row_product(a, i, a, k);
      for (Index j = 0; j < a.columns(); ++j) a(i, j) -= root(i, k) * a(k, j);
    }
  }
  return root;
}

}  // namespace ggpcm::grid
