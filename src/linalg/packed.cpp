#include "linalg/packed.hpp"

#include <algorithm>
#include <cmath>

#include "ggpcm/linalg/factor.hpp"
#include "linalg/pack.hpp"

namespace ggpcm {
namespace {

Index whole_packs(Index count) { return (count + kPack - 1) / kPack * kPack; }

/// kPack columns of kTall packs, which stay in registers.
template <int kTall>
struct RegisterTile {
  std::array<std::array<Pack, kTall>, kPack> columns;

  template <class Visit>
  [[gnu::always_inline]] void for_each(Visit visit) {
#pragma GCC unroll 8
    for (Index j = 0; j < kPack; ++j) {
#pragma GCC unroll 4
      for (Index i = 0; i < kTall; ++i) visit(columns[j][i], i * kPack, j);
    }
  }
  void clear() {
    for_each([](Pack& pack, Index, Index) { pack = Pack{}; });
  }
  void load(const double* from, Index stride) {
    for_each([=](Pack& pack, Index i, Index j) { pack = load_pack(from + i + j * stride); });
  }
  void store(double* to, Index stride) {
    for_each([=](Pack& pack, Index i, Index j) { store_pack(pack, to + i + j * stride); });
  }

  /// Adds kSign A B^T over `depth` columns, where B(j, k) is b[j b_down + k b_across].
  template <int kSign>
  void add(const double* a, Index a_across, const double* b, Index b_down, Index b_across, Index depth) {
    for (; depth > 0; --depth, a += a_across, b += b_across) {
      for_each([=](Pack& pack, Index i, Index j) {
        pack = kSign > 0 ? pack + load_pack(a + i) * b[j * b_down] : pack - load_pack(a + i) * b[j * b_down];
      });
    }
  }

  /// Scales column j, and takes factor(l) of it from each column l that comes later in the direction kStep.
  template <int kStep, class Factor>
  void eliminate(Index j, double scale, Factor factor) {
#pragma GCC unroll 4
    for (Pack& pack : columns[j]) pack *= scale;
#pragma GCC unroll 8
    for (Index l = 0; l < kPack; ++l) {
      if ((l - j) * kStep <= 0) continue;
      const double amount = factor(l);
#pragma GCC unroll 4
      for (int i = 0; i < kTall; ++i) columns[l][i] -= amount * columns[j][i];
    }
  }
};

/// Calls visit<kTall>(first row) on tiles that cover the rows, as few of them one pack tall as can be.
template <class Visit>
void for_each_register_tile(Index first, Index end, Visit visit) {
  while (first < end) {
    const Index packs = (end - first + kPack - 1) / kPack, tall = packs == 4 ? 2 : std::min<Index>(packs, 3);
    if (tall == 3) visit.template operator()<3>(first);
    if (tall == 2) visit.template operator()<2>(first);
    if (tall == 1) visit.template operator()<1>(first);
    first += tall * kPack;
  }
}

/// The tile at (row, column) of X L^-T, from X's tile and the result's columns first..column.
template <int kTall>
[[gnu::flatten]] void substitute_forward(const PackedMatrix& l, PackedMatrix& x, Index row, Index column, Index first) {
  RegisterTile<kTall> tile;
  tile.load(&x(row, column), x.stride());
  tile.template add<-1>(&x(row, first), x.stride(), &l(column, first), 1, l.stride(), column - first);
#pragma GCC unroll 8
  for (Index j = 0; j < kPack; ++j) {
    const double* below = &l(column, column + j);
    tile.template eliminate<1>(j, 1 / below[j], [=](Index k) { return below[k]; });
  }
  tile.store(&x(row, column), x.stride());
}

/// The same of X L^-1, from the result's later columns.
template <int kTall>
[[gnu::flatten]] void substitute_backward(const PackedMatrix& l, PackedMatrix& x, Index row, Index column) {
  RegisterTile<kTall> tile;
  tile.load(&x(row, column), x.stride());
  if (const Index next = column + kPack; next < l.rows()) {
    tile.template add<-1>(&x(row, next), x.stride(), &l(next, column), l.stride(), 1, l.rows() - next);
  }
#pragma GCC unroll 8
  for (Index j = kPack - 1; j >= 0; --j) {
    tile.template eliminate<-1>(j, 1 / l(column + j, column + j), [&](Index k) { return l(column + j, column + k); });
  }
  tile.store(&x(row, column), x.stride());
}

/// The tile of L that starts on the diagonal. A pivot that is not positive leaves NaNs.
template <int kTall>
[[gnu::flatten]] void factorise_tile(PackedMatrix& a, Index column) {
  RegisterTile<kTall> tile;
  tile.load(&a(column, column), a.stride());
  tile.template add<-1>(&a(column, 0), a.stride(), &a(column, 0), 1, a.stride(), column);
#pragma GCC unroll 8
  for (int j = 0; j < kPack; ++j) {
    Pack& top = tile.columns[j][0];
    top = lane_numbers() >= static_cast<double>(j) ? top : Pack{};
    tile.template eliminate<1>(j, 1 / std::sqrt(top[j]), [&](Index k) { return top[k]; });
  }
  tile.store(&a(column, column), a.stride());
}

template <int kTall>
[[gnu::flatten]] void multiply_tile(const PackedMatrix& a, const PackedMatrix& b, Index first, bool keep,
                                    PackedMatrix& c, Index row, Index column) {
  RegisterTile<kTall> tile;
  keep ? tile.load(&c(row, column), c.stride()) : tile.clear();
  tile.template add<1>(&a(row, first), a.stride(), &b(column, first), 1, b.stride(), a.cols() - first);
  tile.store(&c(row, column), c.stride());
}

void multiply_packed(const PackedMatrix& a, const PackedMatrix& b, Part part, bool keep, PackedMatrix& c) {
  if (std::max(c.rows(), c.cols()) > kLargestInCache) {
    const Index step = part == Part::lower ? kLargestInCache / 4 : c.cols();
    for (Index j = 0; j < c.cols(); j += step) {
      const Index width = std::min(step, c.cols() - j), height = c.rows() - j;
      multiply(1, a.view().bottomRows(height), Op::plain, b.view().middleRows(j, width), Op::transposed, keep ? 1 : 0,
               c.view().block(j, j, height, width));
    }
    return;
  }
  for_each_register_tile(0, c.rows(), [&]<int kTall>(Index row) {
    const Index end = part == Part::lower ? row + kPack : c.cols();
    for (Index column = 0; column < end; column += kPack) multiply_tile<kTall>(a, b, 0, keep, c, row, column);
    if (part == Part::whole) return;
    if constexpr (kTall > 1) multiply_tile<kTall - 1>(a, b, 0, keep, c, row + kPack, row + kPack);
    if constexpr (kTall > 2) multiply_tile<1>(a, b, 0, keep, c, row + 2 * Index{kPack}, row + 2 * Index{kPack});
  });
}

/// LAPACK's X <- X op(L)^-1.
void solve_large(const PackedMatrix& factor, const char* op, PackedMatrix& x) {
  const int rows = static_cast<int>(x.rows()), columns = static_cast<int>(x.cols());
  const int factor_stride = static_cast<int>(factor.stride()), stride = static_cast<int>(x.stride());
  const double one = 1;
  dtrsm_("R", "L", op, "N", &rows, &columns, &one, &factor(0, 0), &factor_stride, &x(0, 0), &stride);
}

}  // namespace

void PackedMatrix::reshape(Index rows, Index columns) {
  constexpr Index kLine = 8;  // an odd number of cache lines between columns spreads a row over the cache
  rows_ = rows;
  columns_ = columns;
  stride_ = ((rows + kLine - 1) / kLine | 1) * kLine;
  if (const Index size = stride_ * (columns + kLine); storage_.size() < size) storage_.setZero(size);
}

PackedMatrix::View PackedMatrix::resize(Index rows, Index columns) {
  reshape(rows, columns);
  for (Index j = 0; j < columns && rows % kPack != 0; ++j) store_pack(Pack{}, &(*this)(rows - rows % kPack, j));
  std::fill(&(*this)(0, columns), &(*this)(0, whole_packs(columns)), 0.0);
  return view();
}

PackedMatrix::View PackedMatrix::set_zero(Index rows, Index columns) {
  reshape(rows, columns);
  storage_.head(stride_ * whole_packs(columns)).setZero();
  return view();
}

PackedMatrix::View PackedMatrix::set_identity(Index order) {
  set_zero(order, order).diagonal().setOnes();
  return view();
}

void PackedMatrix::pad_with_identity() {
  for (Index k = rows_; k < whole_packs(rows_); ++k) (*this)(k, k) = 1;
}

bool cholesky_in_place(PackedMatrix& a) {
  const Index n = a.rows();
  a.pad_with_identity();
  if (n > kLargestInCache) return cholesky_in_place(a.view());
  for (Index column = 0; column < n; column += kPack) {
    for_each_register_tile(column, n, [&]<int kTall>(Index row) {
      row == column ? factorise_tile<kTall>(a, column) : substitute_forward<kTall>(a, a, row, column, 0);
    });
  }
  return a.view().diagonal().allFinite();
}

void solve_rows(const PackedMatrix& factor, PackedMatrix& rows) {
  if (factor.rows() > kLargestInCache) return solve_large(factor, "T", rows);
  for_each_register_tile(0, rows.rows(), [&]<int kTall>(Index row) {
    for (Index column = 0; column < factor.rows(); column += kPack) {
      substitute_forward<kTall>(factor, rows, row, column, 0);
    }
  });
}

void solve_rows_transposed(const PackedMatrix& factor, PackedMatrix& rows) {
  if (factor.rows() > kLargestInCache) return solve_large(factor, "N", rows);
  for_each_register_tile(0, rows.rows(), [&]<int kTall>(Index row) {
    for (Index column = whole_packs(factor.rows()) - kPack; column >= 0; column -= kPack) {
      substitute_backward<kTall>(factor, rows, row, column);
    }
  });
}

void invert_transposed(const PackedMatrix& factor, PackedMatrix& root) {
  root.set_identity(factor.rows());
  if (factor.rows() > kLargestInCache) return solve_large(factor, "T", root);
  for_each_register_tile(0, root.rows(), [&]<int kTall>(Index row) {
    for (Index column = row; column < factor.rows(); column += kPack) {
      substitute_forward<kTall>(factor, root, row, column, row);
    }
  });
}

void transpose(const PackedMatrix& a, PackedMatrix& transposed) {
  using Square = Eigen::Matrix<double, kPack, kPack>;
  using Stride = Eigen::OuterStride<>;
  transposed.resize(a.cols(), a.rows());
  for (Index j = 0; j < a.cols(); j += kPack) {
    for (Index i = 0; i < a.rows(); i += kPack) {
      Square square = Square::Map(&a(i, j), Stride(a.stride()));
      square.transposeInPlace();
      Square::Map(&transposed(j, i), Stride(transposed.stride())) = square;
    }
  }
}

void set_product(const PackedMatrix& a, const PackedMatrix& b, Part part, PackedMatrix& c) {
  c.resize(a.rows(), b.rows());
  multiply_packed(a, b, part, false, c);
}

void add_product(const PackedMatrix& a, const PackedMatrix& b, Part part, PackedMatrix& c) {
  multiply_packed(a, b, part, true, c);
}

void set_square_of_upper(const PackedMatrix& root, PackedMatrix& c) {
  c.resize(root.rows(), root.rows());
  if (root.rows() > kLargestInCache) return add_outer_product(1, root.view(), 0, c.view());
  for_each_register_tile(0, c.rows(), [&]<int kTall>(Index row) {
    for (Index column = 0; column < row + Index{kTall} * kPack; column += kPack) {
      multiply_tile<kTall>(root, root, row, false, c, row, column);
    }
  });
}

}  // namespace ggpcm
