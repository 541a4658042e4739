// (L L^T)^-1 in one sweep of rank-k updates. ScaLAPACK's pdpotri leaves most ranks waiting for each panel.
//
// With M = L^-1, the inverse is the sum over tile rows k of M_k^T M_k. Before step k, the rows above k hold that sum so
// far, and the rows from k on hold -L M so far to the left of column k, and L from there. The step is
//   M_k = L_kk^-1 [A_k,<k  I],     A_<=k,<=k += M_k^T M_k,     A_>k,<=k -= L_>k,k M_k,
// with row and column k cleared in between.
#include <algorithm>
#include <vector>

#include "ggpcm/linalg/distributed_matrix.hpp"
#include "linalg/scalapack.hpp"

namespace ggpcm {
namespace {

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
      solve_lower(column.topRows(k.size()), row);
    }
    own_column_.broadcast(row_, down_.owner(k.begin));

    left_.resize(height, k.size());
    transpose_to_rows(row, k.end);
    left_.bottomRows(height - above) = -column.bottomRows(height - above);
    update(row, {0, width}, height);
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
    const Index side = down_.block;
    const auto for_each_tile = [&](int holder, const auto& visit) {
      for (Index j = holder * side; j < end; j += across_.parts * side) {
        if (down_.owner(j) == down_.part) visit(j, std::min(side, end - j));
      }
    };
    std::vector<double> tiles;
    for_each_tile(across_.part, [&](Index j, Index size) {
      const double* first = row.col(across_.count_below(j)).data();
      tiles.insert(tiles.end(), first, first + size * row.rows());
    });
    tiles = own_row_.all_gather<double>(tiles);
    const double* next = tiles.data();
    for (int holder = 0; holder < across_.parts; ++holder) {
      for_each_tile(holder, [&](Index j, Index size) {
        left_.middleRows(down_.count_below(j), size) = Matrix::Map(next, row.rows(), size).transpose();
        next += size * row.rows();
      });
    }
  }

  /// Adds left_ times `row` to the tiles on and below the diagonal, in few large products. Indices are local.
  void update(const Eigen::Map<Matrix>& row, Range columns, Index end_row) {
    if (columns.size() == 0) return;
    const Index middle = columns.begin + (columns.size() - 1) / across_.block * across_.block;  // the last tile
    const Index first_row = std::min(end_row, down_.count_below(across_.global(middle)));
    if (end_row > first_row) {
      multiply(1, left_.middleRows(first_row, end_row - first_row), Op::plain,
               row.middleCols(columns.begin, columns.size()), Op::plain, 1,
               a_.local().block(first_row, columns.begin, end_row - first_row, columns.size()));
    }
    if (middle == columns.begin) return;
    const Index half = columns.begin + ((middle - columns.begin) / across_.block + 1) / 2 * across_.block;
    update(row, {columns.begin, half}, first_row);
    update(row, {half, middle}, first_row);
  }

  DistributedMatrix& a_;
  const CyclicAxis &down_, &across_;
  const Communicator &own_row_, &own_column_;
  std::vector<double> column_, row_;
  Matrix left_;  // for each local row: of M_k^T down to tile k, and of -L's column k below it
};

}  // namespace

void invert_from_cholesky(DistributedMatrix& factor) {
  if ((factor.diagonal().array() == 0).any()) throw NumericalError("a Cholesky factor is singular");
  const ProcessGrid& grid = factor.grid();
  if (grid.comm().size() == 1) {
    const std::array<int, 9> descriptor = factor.descriptor();
    int info = 0;
    return dpotri_("L", &descriptor[2], factor.local().data(), &descriptor[8], &info);
  }
  const Index side = grid.rows().block;
  std::vector<std::pair<MatrixRef, Matrix>> diagonal_tiles;  // their upper triangles are the caller's
  Inversion inversion(factor);
  for (Index k = 0; k < factor.rows(); k += side) {
    const Index size = std::min(side, factor.rows() - k);
    if (factor.find(k, k) != nullptr) {
      auto tile = factor.local().block(grid.rows().count_below(k), grid.columns().count_below(k), size, size);
      diagonal_tiles.emplace_back(tile, tile);
    }
    inversion.step({k, k + size});
  }
  for (auto& [tile, before] : diagonal_tiles) tile.triangularView<Eigen::StrictlyUpper>() = before;
}

}  // namespace ggpcm
