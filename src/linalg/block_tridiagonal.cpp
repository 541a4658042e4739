#include "ggpcm/linalg/block_tridiagonal.hpp"

#include <algorithm>
#include <cmath>

#include "ggpcm/parallel/profile.hpp"

namespace ggpcm {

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

BlockTridiagonal::BlockTridiagonal(const Communicator& comm, const BandShape& shape, BandSplit split)
    : comm_(&comm), shape_(shape), split_(split == BandSplit::automatic ? shape.best_split(comm.size()) : split) {
  const Index blocks = shape.blocks(), block = shape.block_size(), per_block = shape.sheets_per_block();
  Range stored;  // sheets, padding included
  if (split_ == BandSplit::slabs) {
    // Past about sqrt(blocks) slabs, the system between them costs more than a slab does.
    const auto useful = std::min(blocks / 2, static_cast<Index>(std::sqrt(3.0 * static_cast<double>(blocks))));
    slabs_ = static_cast<int>(std::clamp<Index>(useful, 1, comm.size()));
    const Range own = comm.rank() < slabs_ ? even_share(blocks, slabs_, comm.rank()) : Range{blocks, blocks};
    stored = {own.begin * per_block, own.end * per_block};
  } else {
    stored = comm.share(blocks * per_block);
  }
  sheets_ = {std::min(stored.begin, shape.sheets), std::min(stored.end, shape.sheets)};
  first_ = stored.begin * shape.sheet_size;
  panels_ = Matrix::Zero(blocks > 1 ? 2 * block : block, stored.size() * shape.sheet_size);
  origins_.resize(panels_.cols());
  for (Index k = 0; k < panels_.cols(); ++k) {
    const Index column = first_ + k;
    origins_[k] = k * panels_.rows() - column / block * block;
    if (column >= shape.size()) (*this)(column, column) = 1;
  }
}

double BlockTridiagonal::solve_and_invert(Vector& b) {
  const PhaseTimer timer("band.solve");
  add_to_counter("band.columns", static_cast<double>(sheets_.size() * shape_.sheet_size));
  b.conservativeResizeLike(Vector::Zero(shape_.blocks() * shape_.block_size()));
  const double log_determinant = split_ == BandSplit::slabs ? solve_by_slabs(b) : solve_by_blocks(b);
  b.conservativeResize(shape_.size());
  return log_determinant;
}

}  // namespace ggpcm
