#include "ggpcm/linalg/block_tridiagonal.hpp"

#include <algorithm>
#include <cmath>

#include "ggpcm/parallel/profile.hpp"

namespace ggpcm {
namespace {

/// Past about sqrt(blocks) slabs, the system between them costs more than a slab does.
int slab_count(Index blocks, int ranks) {
  const auto useful = std::min(blocks / 2, static_cast<Index>(std::sqrt(3.0 * static_cast<double>(blocks))));
  return static_cast<int>(std::clamp<Index>(useful, 1, ranks));
}

/// This rank's sheets, with those that pad the last block.
Range padded_sheets(const BandShape& shape, const Communicator& comm, BandSplit split) {
  const Index blocks = shape.blocks(), per_block = shape.sheets_per_block();
  if (split == BandSplit::automatic) split = shape.best_split(comm.size());
  if (split == BandSplit::blocks) return comm.share(blocks * per_block);
  const int slabs = slab_count(blocks, comm.size());
  const Range own = comm.rank() < slabs ? even_share(blocks, slabs, comm.rank()) : Range{blocks, blocks};
  return {own.begin * per_block, own.end * per_block};
}

}  // namespace

Index BandShape::sheets_per_block() const {
  const Index most_blocks = std::max<Index>(1, sheets / std::max<Index>(1, reach));
  return (sheets + most_blocks - 1) / most_blocks;
}

double BandShape::flops() const {
  return std::pow(static_cast<double>(block_size()), 3) * (8 * static_cast<double>(blocks()) - 7);
}

double BandShape::bytes() const {
  return sizeof(double) * std::pow(static_cast<double>(block_size()), 2) *
         (blocks() > 1 ? 2 * static_cast<double>(blocks()) : 1);
}

BandSplit BandShape::best_split(int ranks) const {
  // Slabs need a few blocks each, and every rank holds one block for each slab.
  constexpr Index kWorthSharing = 512, kTooLargeForOneRank = 4096;
  const bool few_blocks = blocks() < 2 * ranks && block_size() >= kWorthSharing;
  return ranks > 1 && (few_blocks || block_size() >= kTooLargeForOneRank) ? BandSplit::blocks : BandSplit::slabs;
}

Range BandShape::sheets_of(const Communicator& comm, BandSplit split) const {
  const Range padded = padded_sheets(*this, comm, split);
  return {std::min(padded.begin, sheets), std::min(padded.end, sheets)};
}

BlockTridiagonal::BlockTridiagonal(const Communicator& comm, const BandShape& shape, BandSplit split)
    : comm_(&comm),
      shape_(shape),
      split_(split == BandSplit::automatic ? shape.best_split(comm.size()) : split),
      slabs_(slab_count(shape.blocks(), comm.size())),
      sheets_(shape.sheets_of(comm, split)) {
  const Index blocks = shape.blocks(), block = shape.block_size();
  const Range stored = padded_sheets(shape, comm, split);
  first_ = stored.begin * shape.sheet_size;
  panels_ = Matrix::Zero(blocks > 1 ? 2 * block : block, stored.size() * shape.sheet_size);
  origins_.resize(panels_.cols());
  for (Index k = 0; k < panels_.cols(); ++k) {
    const Index column = first_ + k;
    origins_[k] = k * panels_.rows() - column / block * block;
    if (column >= shape.size()) (*this)(column, column) = 1;
  }
}

double BlockTridiagonal::solve_own_and_invert(Vector& b) {
  const PhaseTimer timer(comm_->counters(), "band.solve");
  const Index columns = sheets_.size() * shape_.sheet_size;
  comm_->counters().add("band.columns", static_cast<double>(columns));
  b.conservativeResizeLike(Vector::Zero(panels_.cols()));
  const double log_determinant = split_ == BandSplit::slabs ? solve_by_slabs(b) : solve_by_blocks(b);
  b.conservativeResize(columns);
  return log_determinant;
}

double BlockTridiagonal::solve_and_invert(Vector& b) {
  Vector own = b.segment(sheets_.begin * shape_.sheet_size, sheets_.size() * shape_.sheet_size);
  const double log_determinant = solve_own_and_invert(own);
  b = Vector::Map(comm_->all_gather<double>(elements(own)).data(), shape_.size());
  return log_determinant;
}

}  // namespace ggpcm
