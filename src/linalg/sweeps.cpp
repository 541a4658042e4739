// L and (L L^T)^-1, each in one sweep of rank-k updates. ScaLAPACK's pdpotrf and pdpotri leave most ranks waiting for
// each panel, and cannot be stopped.
#include "linalg/sweeps.hpp"

#include <algorithm>
#include <vector>

#include "ggpcm/parallel/profile.hpp"
#include "linalg/packed.hpp"

namespace ggpcm {
namespace {

/// Calls product(rows, columns) on a few large blocks that cover the tiles of these columns on and below the diagonal,
/// down to `end_row`. Indices are local.
template <class Product>
void cover_lower(const ProcessGrid& grid, Range columns, Index end_row, const Product& product) {
  if (columns.size() <= 0) return;
  const Index side = grid.columns().block, last = columns.begin + (columns.size() - 1) / side * side;
  const Index first_row = std::min(end_row, grid.rows().count_below(grid.columns().global(last)));
  if (end_row > first_row) product(Range{first_row, end_row}, columns);
  if (last == columns.begin) return;
  const Index half = columns.begin + ((last - columns.begin) / side + 1) / 2 * side;
  cover_lower(grid, {columns.begin, half}, first_row, product);
  cover_lower(grid, {half, last}, first_row, product);
}

/// Calls visit(first, size) for the tiles in a range that are `holder`'s along one axis and this rank's along the
/// other.
template <class Visit>
void for_each_crossing(const CyclicAxis& held, int holder, const CyclicAxis& wanted, Range range, const Visit& visit) {
  for (Index j = range.begin; j < range.end; j += held.block) {
    if (held.owner(j) == holder && wanted.owner(j) == wanted.part) visit(j, std::min(held.block, range.end - j));
  }
}

/// Calls step(tile) along the diagonal. What the steps write above the diagonal is undone.
template <class Step>
void sweep(DistributedMatrix& a, Step step) {
  const ProcessGrid& grid = a.grid();
  const Index side = grid.rows().block;
  std::vector<std::pair<MatrixRef, Matrix>> diagonal_tiles;
  for (Index k = 0; k < a.rows(); k += side) {
    if (a.find(k, k) == nullptr) continue;
    const Index size = std::min(side, a.rows() - k);
    auto tile = a.local().block(grid.rows().count_below(k), grid.columns().count_below(k), size, size);
    diagonal_tiles.emplace_back(tile, tile);
  }
  for (Index k = 0; k < a.rows(); k += side) step(Range{k, std::min(k + side, a.rows())});
  for (auto& [tile, before] : diagonal_tiles) tile.template triangularView<Eigen::StrictlyUpper>() = before;
}

void pause_if_due(const DistributedMatrix& a, Range k, const Pause& pause) {
  constexpr double kFlopsBetweenPauses = 1e10;
  const double each = static_cast<double>(a.rows() * a.rows() * a.grid().rows().block) / a.grid().comm().size();
  const auto steps = static_cast<Index>(1 + kFlopsBetweenPauses / each);
  if (pause && k.begin / a.grid().rows().block % steps == 0) pause();
}

/// The owners of the next panel update and factorise it first, and it travels while all ranks update the rest.
class Factorisation {
 public:
  explicit Factorisation(DistributedMatrix& a) : a_(a), down_(a.grid().rows()), across_(a.grid().columns()) {}

  void step(Range k) {
    if (k.begin == 0) {
      start_panel(k);
      MPI_Wait(&request_, MPI_STATUS_IGNORE);
    }
    if (k.end == a_.rows()) return;
    std::swap(panel_, next_panel_);
    transpose_to_columns(k.end);
    const Range next{k.end, std::min(k.end + k.size(), a_.rows())};
    const Index first = across_.count_below(next.begin), rest = across_.count_below(next.end);
    update(k.end, {first, rest});
    start_panel(next);
    update(k.end, {rest, a_.local().cols()});
    MPI_Wait(&request_, MPI_STATUS_IGNORE);
  }
  [[nodiscard]] bool failed() const { return failed_; }

 private:
  void start_panel(Range k) {
    const Index first_row = down_.count_below(k.begin), below = down_.count_below(k.end);
    auto panel = next_panel_.resize(a_.local().rows() - below, k.size());
    if (across_.owner(k.begin) == across_.part) {
      auto stored = a_.local().middleCols(across_.count_below(k.begin), k.size());
      auto diagonal = diagonal_.set_zero(k.size(), k.size());
      if (below > first_row) diagonal.triangularView<Eigen::Lower>() = stored.middleRows(first_row, k.size());
      a_.grid().own_column().sum_in_place({diagonal.data(), static_cast<std::size_t>(diagonal_.stride() * k.size())});
      failed_ = !cholesky_in_place(diagonal_) || failed_;
      if (below > first_row) stored.middleRows(first_row, k.size()).triangularView<Eigen::Lower>() = diagonal;
      panel = stored.bottomRows(panel.rows());
      solve_rows(diagonal_, next_panel_);
      stored.bottomRows(panel.rows()) = panel;
    }
    const Communicator& row = a_.grid().own_row();
    if (row.size() == 1) return;
    const auto count = static_cast<int>(next_panel_.stride() * k.size());
    row.counters().add("mpi.messages", 1);
    row.counters().add("mpi.bytes", sizeof(double) * static_cast<double>(count));
    MPI_Ibcast(panel.data(), count, MPI_DOUBLE, across_.owner(k.begin), row.handle(), &request_);
  }

  /// Fills right_ with the panel's rows for this rank's columns, which the ranks of this column have between them.
  void transpose_to_columns(Index begin) {
    const Range rest{begin, a_.rows()};
    const Index first_row = down_.count_below(begin), first = across_.count_below(begin), width = panel_.cols();
    right_.resize(a_.local().cols() - first, width);
    std::vector<double> tiles;
    for_each_crossing(down_, down_.part, across_, rest, [&](Index j, Index size) {
      const auto tile = panel_.view().middleRows(down_.count_below(j) - first_row, size);
      if (down_.parts == 1) {
        right_.view().middleRows(across_.count_below(j) - first, size) = tile;
      } else {
        tiles.resize(tiles.size() + tile.size());
        Matrix::Map(&*(tiles.end() - tile.size()), size, width) = tile;
      }
    });
    if (down_.parts == 1) return;
    tiles = a_.grid().own_column().all_gather<double>(tiles);
    const double* next = tiles.data();
    for (int holder = 0; holder < down_.parts; ++holder) {
      for_each_crossing(down_, holder, across_, rest, [&](Index j, Index size) {
        right_.view().middleRows(across_.count_below(j) - first, size) = Matrix::Map(next, size, width);
        next += size * width;
      });
    }
  }

  void update(Index begin, Range columns) {
    cover_lower(a_.grid(), columns, a_.local().rows(), [&](Range rows, Range part) {
      multiply(-1, panel_.view().middleRows(rows.begin - down_.count_below(begin), rows.size()), Op::plain,
               right_.view().middleRows(part.begin - across_.count_below(begin), part.size()), Op::transposed, 1,
               a_.local().block(rows.begin, part.begin, rows.size(), part.size()));
      int done = 0;
      MPI_Test(&request_, &done, MPI_STATUS_IGNORE);  // MPI may move a message only while it is called
    });
  }

  DistributedMatrix& a_;
  const CyclicAxis &down_, &across_;
  PackedMatrix diagonal_, panel_, next_panel_, right_;  // a panel is this rank's rows of L below a diagonal tile
  MPI_Request request_ = MPI_REQUEST_NULL;
  bool failed_ = false;
};

// With M = L^-1, the inverse is the sum over tile rows k of M_k^T M_k. Before step k, the rows above k hold that sum so
// far, and the rows from k on hold -L M so far to the left of column k, and L from there. The step is
//   M_k = L_kk^-1 [A_k,<k  I],     A_<=k,<=k += M_k^T M_k,     A_>k,<=k -= L_>k,k M_k,
// with row and column k cleared in between.
class Inversion {
 public:
  explicit Inversion(DistributedMatrix& a)
      : a_(a),
        down_(a.grid().rows()),
        across_(a.grid().columns()),
        own_row_(a.grid().own_row()),
        own_column_(a.grid().own_column()) {}

  void step(Range k) {
    const Index above = down_.count_below(k.end), width = across_.count_below(k.end);
    const Index height = a_.local().rows(), first_row = down_.count_below(k.begin);

    const auto column = take_column(k, first_row);
    row_.assign(k.size() * width, 0);
    Eigen::Map<Matrix> row(row_.data(), k.size(), width);
    if (above > first_row) {
      auto stored = a_.local().block(first_row, 0, k.size(), width);
      row = stored;
      stored.setZero();
      if (owns_column(k)) row.rightCols(k.size()).setIdentity();
      diagonal_.resize(k.size(), k.size()) = column.topRows(k.size());
      diagonal_.pad_with_identity();
      wide_.resize(k.size(), width) = row;
      transpose(wide_, tall_);
      solve_rows(diagonal_, tall_);
      transpose(tall_, wide_);
      row = wide_.view();
    }
    own_column_.broadcast(row_, down_.owner(k.begin));

    left_.resize(height, k.size());
    transpose_to_rows(row, k.end);
    left_.bottomRows(height - above) = -column.bottomRows(height - above);
    cover_lower(a_.grid(), {0, width}, height, [&](Range rows, Range columns) {
      multiply(1, left_.middleRows(rows.begin, rows.size()), Op::plain, row.middleCols(columns.begin, columns.size()),
               Op::plain, 1, a_.local().block(rows.begin, columns.begin, rows.size(), columns.size()));
    });
  }

 private:
  [[nodiscard]] bool owns_column(Range k) const { return across_.owner(k.begin) == across_.part; }

  /// This rank's rows of L's tile column k, which is then cleared.
  Eigen::Map<const Matrix> take_column(Range k, Index first_row) {
    const Index rows = a_.local().rows() - first_row;
    if (owns_column(k)) {
      auto stored = a_.local().block(first_row, across_.count_below(k.begin), rows, k.size());
      column_.resize(stored.size());
      Matrix::Map(column_.data(), rows, k.size()) = stored;
      stored.setZero();
    }
    own_row_.broadcast(column_, across_.owner(k.begin));
    return {column_.data(), rows, k.size()};
  }

  /// Fills the top of left_ with M_k^T, whose tiles the ranks of this row have between them.
  void transpose_to_rows(const Eigen::Map<Matrix>& row, Index end) {
    std::vector<double> tiles;
    for_each_crossing(across_, across_.part, down_, {0, end}, [&](Index j, Index size) {
      const double* first = row.col(across_.count_below(j)).data();
      tiles.insert(tiles.end(), first, first + size * row.rows());
    });
    tiles = own_row_.all_gather<double>(tiles);
    const double* next = tiles.data();
    for (int holder = 0; holder < across_.parts; ++holder) {
      for_each_crossing(across_, holder, down_, {0, end}, [&](Index j, Index size) {
        left_.middleRows(down_.count_below(j), size) = Matrix::Map(next, row.rows(), size).transpose();
        next += size * row.rows();
      });
    }
  }

  DistributedMatrix& a_;
  const CyclicAxis &down_, &across_;
  const Communicator &own_row_, &own_column_;
  std::vector<double> column_, row_;
  PackedMatrix diagonal_, wide_, tall_;
  Matrix left_;  // for each local row: of M_k^T down to tile k, and of -L's column k below it
};

/// Copies the lower triangle of a matrix that is on one rank and fits in the cache.
bool copy_if_small(const DistributedMatrix& a, PackedMatrix& copy) {
  if (a.grid().comm().size() > 1 || a.rows() > kLargestInCache) return false;
  copy.resize(a.rows(), a.rows()).triangularView<Eigen::Lower>() = a.local();
  return true;
}

}  // namespace

bool cholesky_in_place(DistributedMatrix& a, const Pause& pause) {
  if (PackedMatrix copy; copy_if_small(a, copy)) {
    if (!cholesky_in_place(copy)) return false;
    a.local().triangularView<Eigen::Lower>() = copy.view();
    return true;
  }
  Factorisation factorisation(a);
  sweep(a, [&](Range k) {
    pause_if_due(a, k, pause);
    factorisation.step(k);
  });
  return !a.grid().comm().any(factorisation.failed());
}

void invert_from_cholesky(DistributedMatrix& factor, const Pause& pause) {
  if ((factor.diagonal().array() == 0).any()) throw NumericalError("a Cholesky factor is singular");
  if (PackedMatrix copy, root; copy_if_small(factor, copy)) {
    copy.pad_with_identity();
    invert_transposed(copy, root);
    set_square_of_upper(root, copy);
    factor.local().triangularView<Eigen::Lower>() = copy.view();
    return;
  }
  Inversion inversion(factor);
  sweep(factor, [&](Range k) {
    pause_if_due(factor, k, pause);
    inversion.step(k);
  });
}

bool cholesky_in_place(DistributedMatrix& a) { return cholesky_in_place(a, {}); }

void invert_from_cholesky(DistributedMatrix& factor) { invert_from_cholesky(factor, {}); }

}  // namespace ggpcm
