// Block tridiagonal elimination and selected inversion with every block spread over all ranks.
#include <algorithm>
#include <numeric>
#include <vector>

#include "ggpcm/linalg/block_tridiagonal.hpp"
#include "ggpcm/linalg/distributed_matrix.hpp"

namespace ggpcm {
namespace {

/// Moves one square block between the ranks' runs of whole columns and the block-cyclic layout. The runs are in rank
/// order, so what a rank receives is already in the order of its local entries.
class Redistribution {
 public:
  /// This rank has `columns` of the block.
  Redistribution(const ProcessGrid& grid, Index size, Range columns)
      : grid_(grid), size_(size), columns_(columns), leaving_(grid.comm().size()) {
    for (Index j = columns.begin; j < columns.end; ++j) {
      for (Index i = 0; i < size; ++i) ++leaving_[grid.owner(i, j)];
    }
    arriving_ = grid.comm().exchange_counts(leaving_);
  }

  [[nodiscard]] DistributedMatrix spread(const ConstMatrixRef& run) const {
    std::vector<double> buffer(run.size());
    for_each_entry([&](Index i, Index j, Index place) { buffer[place] = run(i, j); });
    DistributedMatrix block(grid_, size_, size_);
    grid_.comm().exchange_items(buffer.data(), leaving_, block.local().data(), arriving_, sizeof(double));
    return block;
  }

  void collect(const DistributedMatrix& block, MatrixRef run) const {
    std::vector<double> buffer(run.size());
    grid_.comm().exchange_items(block.local().data(), arriving_, buffer.data(), leaving_, sizeof(double));
    for_each_entry([&](Index i, Index j, Index place) { run(i, j) = buffer[place]; });
  }

 private:
  /// Visits the run's entries, each with its place in a buffer that is sorted by owner.
  template <class Visit>
  void for_each_entry(const Visit& visit) const {
    std::vector<Index> places(leaving_.size());
    std::exclusive_scan(leaving_.begin(), leaving_.end(), places.begin(), Index{0});
    for (Index j = 0; j < columns_.size(); ++j) {
      for (Index i = 0; i < size_; ++i) visit(i, j, places[grid_.owner(i, columns_.begin + j)]++);
    }
  }

  const ProcessGrid& grid_;
  Index size_;
  Range columns_;
  std::vector<Index> leaving_, arriving_;
};

}  // namespace

double BlockTridiagonal::solve_by_blocks(Vector& own_b) {
  const Index size = shape_.block_size(), count = shape_.blocks();
  Vector b = Vector::Map(comm_->all_gather<double>(elements(own_b)).data(), size * count);
  const ProcessGrid grid(*comm_, std::clamp<Index>(size / (2 * comm_->size()), 1, 128));
  const auto own_columns = [&](Index k) {
    return Range{std::clamp<Index>(first_ - k * size, 0, size),
                 std::clamp<Index>(first_ + panels_.cols() - k * size, 0, size)};
  };
  const auto run = [&](Index k, Index first_row) {
    const Range columns = own_columns(k);
    return panels_.block(first_row, columns.size() > 0 ? k * size + columns.begin - first_ : 0, size, columns.size());
  };

  std::vector<Redistribution> moves;
  std::vector<DistributedMatrix> diagonal, upper, x;  // upper[k] is block (k, k + 1)
  for (Index k = 0; k < count; ++k) {
    moves.emplace_back(grid, size, own_columns(k));
    diagonal.push_back(moves[k].spread(run(k, 0)));
    if (k + 1 < count) upper.push_back(moves[k].spread(run(k, size)).transposed());
    x.push_back(DistributedMatrix::from_replicated(grid, b.segment(k * size, size)));
  }

  double sum = 0;
  for (Index k = 0; k < count; ++k) {
    if (!cholesky_in_place(diagonal[k])) throw NumericalError("a banded matrix is not positive definite");
    sum += log_determinant(diagonal[k]);
    solve_lower(diagonal[k], x[k]);
    if (k + 1 == count) break;
    solve_lower(diagonal[k], upper[k]);
    add_outer_product(-1, upper[k], Op::transposed, 1, diagonal[k + 1]);
    multiply(-1, upper[k], Op::transposed, x[k], Op::plain, 1, x[k + 1]);
  }

  for (Index k = count; k-- > 0;) {
    if (k + 1 < count) {
      multiply(-1, upper[k], Op::plain, x[k + 1], Op::plain, 1, x[k]);
      solve_lower_transposed(diagonal[k], upper[k]);
    }
    solve_lower_transposed(diagonal[k], x[k]);
    b.segment(k * size, size) = x[k].to_replicated();
    invert_from_cholesky(diagonal[k]);
    if (k + 1 < count) {
      DistributedMatrix lower(grid, size, size);
      multiply(-1, diagonal[k + 1], Op::plain, upper[k], Op::transposed, 0, lower);
      multiply(-1, upper[k], Op::plain, lower, Op::plain, 1, diagonal[k]);
      moves[k].collect(lower, run(k, size));
    }
    diagonal[k].mirror_lower();
    moves[k].collect(diagonal[k], run(k, 0));
  }
  own_b = b.segment(first_, own_b.size());
  return sum;
}

}  // namespace ggpcm
