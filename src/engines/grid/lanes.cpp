#include "engines/grid/lanes.hpp"

#include "kernels/lanes.hpp"

namespace ggpcm::grid {
namespace {

const Lane& real_of(const ComplexLane& a) { return a.re; }
const Lane& imaginary_of(const ComplexLane& a) { return a.im; }
double real_of(const Complex& a) { return a.real(); }
double imaginary_of(const Complex& a) { return a.imag(); }

/// The entries from (i, j) on. The four real products are summed apart, so that conjugation costs nothing.
template <int kRows, int kColumns, class Entry>
[[gnu::flatten]] void add_tile(const View<Entry>& a, const LaneView& b, const View<ComplexLane>& c, double scale,
                               Index i, Index j) {
  std::array<std::array<Lane, 4>, static_cast<std::size_t>(kRows) * kColumns> sums;
#pragma GCC unroll 4
  for (auto& sum : sums) sum = {Lane::Zero(), Lane::Zero(), Lane::Zero(), Lane::Zero()};
  for (Index k = 0; k < a.columns; ++k) {
#pragma GCC unroll 4
    for (int t = 0; t < kRows * kColumns; ++t) {
      const Entry& x = a(i + t / kColumns, k);
      const ComplexLane& y = b(k, j + t % kColumns);
      sums[t][0] += real_of(x) * y.re;
      sums[t][1] += imaginary_of(x) * y.im;
      sums[t][2] += real_of(x) * y.im;
      sums[t][3] += imaginary_of(x) * y.re;
    }
  }
  const double sign_a = a.conjugated ? -1 : 1, sign_b = b.conjugated ? -1 : 1;
#pragma GCC unroll 4
  for (int t = 0; t < kRows * kColumns; ++t) {
    ComplexLane& z = c(i + t / kColumns, j + t % kColumns);
    z.re += scale * sums[t][0] - scale * sign_a * sign_b * sums[t][1];
    z.im += scale * sign_b * sums[t][2] + scale * sign_a * sums[t][3];
  }
}

template <class Entry>
void add_tiles(const View<Entry>& a, const LaneView& b, const View<ComplexLane>& c, double scale, Part part) {
  for (Index i = 0; i < c.rows; i += 2) {
    const Index end = part == Part::lower ? std::min(i + 2, c.columns) : c.columns;
    const bool two = i + 1 < c.rows;
    Index j = 0;
    for (; j + 1 < end; j += 2) two ? add_tile<2, 2>(a, b, c, scale, i, j) : add_tile<1, 2>(a, b, c, scale, i, j);
    if (j < end) two ? add_tile<2, 1>(a, b, c, scale, i, j) : add_tile<1, 1>(a, b, c, scale, i, j);
  }
}

}  // namespace

void LaneMatrix::set_identity(Index size) {
  reset(size, size);
  for (Index i = 0; i < size; ++i) (*this)(i, i).re.setOnes();
}

void add_product(const LaneView& a, const LaneView& b, const View<ComplexLane>& c, double scale, Part part) {
  add_tiles(a, b, c, scale, part);
}

void add_product(const PlainView& a, const LaneView& b, const View<ComplexLane>& c, double scale) {
  add_tiles(a, b, c, scale, Part::all);
}

ComplexLane phasor(const Lane& turns) {
  Lanes wide = Lanes::Zero();
  wide.head<kLanes>() = turns;
  const auto [cosine, sine] = cos_and_sin(wide);
  return {cosine.head<kLanes>(), sine.head<kLanes>()};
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

void divide_by_adjoint(const LaneMatrix& factor, LaneMatrix& a) {
  for (Index j = 0; j < a.columns(); j += 2) {
    const Index width = std::min<Index>(2, a.columns() - j);
    add_product(a.view().middle_columns(0, j), factor.view().adjoint().middle_columns(j, width),
                a.target().middle_columns(j, width), -1);
    const Lane first = factor(j, j).re.inverse(), second = factor(j + width - 1, j + width - 1).re.inverse();
    for (Index i = 0; i < a.rows(); ++i) {
      a(i, j) = a(i, j) * first;
      if (width == 1) continue;
      a(i, j + 1) -= a(i, j) * conj(factor(j + 1, j));
      a(i, j + 1) = a(i, j + 1) * second;
    }
  }
}

}  // namespace ggpcm::grid
