#include "ggpcm/kernels/bump_term.hpp"
#include "ggpcm/linalg/factor.hpp"

namespace ggpcm {
namespace {

/// Relates taps, stacked as an (N points) x M matrix Z, to their autocorrelation, a sum of blocks of Z Z^H.
class Stacking {
 public:
  Stacking(const Taps& taps, const std::vector<int>& lag_half_width)
      : rows_(taps.rows), columns_(taps.columns), lags_(lattice_points(lag_half_width)) {
    for (Index m = 0; m < lattice_points(taps.half_width); ++m) {
      const std::vector<int> point = lattice_point(taps.half_width, m);
      Index place = 0;
      for (Index a = std::ssize(point) - 1; a >= 0; --a) place = place * (2 * lag_half_width[a] + 1) + point[a];
      places_.push_back(place);
    }
  }

  [[nodiscard]] Index height() const { return rows_ * std::ssize(places_); }
  [[nodiscard]] Index taps() const { return height() * columns_; }
  [[nodiscard]] Index coefficients() const { return lags_ * rows_ * rows_; }

  /// visit(row of Z, column of Z, index of the tap)
  template <class Visit>
  void for_each_tap(Visit visit) const {
    for (Index t = 0; t < taps(); ++t) visit(t % rows_ + rows_ * (t / (rows_ * columns_)), t / rows_ % columns_, t);
  }

  /// visit(row of Z Z^H, its column, index of the coefficient that it adds to)
  template <class Visit>
  void for_each_product(Visit visit) const {
    for (Index column = 0; column < height(); ++column) {
      const Index base = lags_ / 2 - places_[column / rows_] + lags_ * (column % rows_);
      Index row = 0;
      for (const Index place : places_) {
        for (Index i = 0; i < rows_; ++i) visit(row++, column, base + place + lags_ * rows_ * i);
      }
    }
  }

 private:
  Index rows_, columns_, lags_;
  std::vector<Index> places_;  // of each tap's point in the lattice of lags, from its middle
};

}  // namespace

Index lattice_points(const std::vector<int>& half_width) {
  Index points = 1;
  for (const int half : half_width) points *= 2 * half + 1;
  return points;
}

std::vector<int> lattice_point(const std::vector<int>& half_width, Index number) {
  std::vector<int> point;
  for (const int half : half_width) {
    point.push_back(static_cast<int>(number % (2 * half + 1)) - half);
    number /= 2 * half + 1;
  }
  return point;
}

Bumps autocorrelate(const Taps& taps) {
  Bumps bumps{.outputs = taps.rows, .half_width = taps.half_width};
  for (int& half : bumps.half_width) half *= 2;
  const Stacking stacking(taps, bumps.half_width);
  const Index parts = taps.imaginary.empty() ? 1 : 2, m = taps.columns, height = stacking.height();
  Reals inputs = taps.real;
  inputs.insert(inputs.end(), taps.imaginary.begin(), taps.imaginary.end());

  // With X = [Re Z, Im Z] and Y = [Im Z, -Re Z], Z Z^H = X X^T + i Y X^T.
  std::array<Matrix, 2> left = {Matrix(height, parts * m), Matrix(height, parts * m)};
  for (Index part = 0; part < parts; ++part) {
    stacking.for_each_tap([&](Index row, Index column, Index tap) {
      left[0](row, part * m + column) = inputs[part * stacking.taps() + tap].value;
    });
  }
  if (parts == 2) left[1] << left[0].rightCols(m), -left[0].leftCols(m);
  Vector values = Vector::Zero(parts * stacking.coefficients());
  Matrix product(height, height);
  for (Index part = 0; part < parts; ++part) {
    multiply(1, left[part], Op::plain, left[0], Op::transposed, 0, product);
    double* sums = &values[part * stacking.coefficients()];
    stacking.for_each_product([&](Index row, Index column, Index k) { sums[k] += product(row, column); });
  }

  const Reals results = Tape::record(values, inputs, [=](const Vector& adjoint) {
    if (adjoint.isZero(0)) return Vector(Vector::Zero(parts * stacking.taps()));
    Matrix by_product(height, height), by_x = Matrix::Zero(height, parts * m), by_left(height, parts * m);
    for (Index part = 0; part < parts; ++part) {
      const double* by_sums = &adjoint[part * stacking.coefficients()];
      stacking.for_each_product([&](Index row, Index column, Index k) { by_product(row, column) = by_sums[k]; });
      multiply(1, by_product, Op::transposed, left[part], Op::plain, 1, by_x);
      multiply(1, by_product, Op::plain, left[0], Op::plain, 0, by_left);
      if (part == 0) {
        by_x += by_left;
      } else {
        by_x.rightCols(m) += by_left.leftCols(m);
        by_x.leftCols(m) -= by_left.rightCols(m);
      }
    }
    Vector by_taps(parts * stacking.taps());
    for (Index part = 0; part < parts; ++part) {
      stacking.for_each_tap([&](Index row, Index column, Index tap) {
        by_taps[part * stacking.taps() + tap] = by_x(row, part * m + column);
      });
    }
    return by_taps;
  });
  bumps.real.assign(results.begin(), results.begin() + stacking.coefficients());
  bumps.imaginary.assign(results.begin() + stacking.coefficients(), results.end());
  return bumps;
}

}  // namespace ggpcm
