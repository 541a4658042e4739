#pragma once

#include <vector>

#include "engines/blocks/space.hpp"

namespace ggpcm {

/// Consecutive, nearby values of one level and one replicate.
struct Block {
  int row = 0;  ///< of its first value, in Ordering::values
  int size = 0;
  int level = 0;
};

/// Gives every value a position, coarse to fine, that does not depend on the rank count. A hash of its point puts it on
/// a level, each four times as dense as the last; within a level it follows a Morton curve. Every rank holds the few
/// coarse levels, and one stretch of the curve on each fine level.
class Ordering {
 public:
  /// The coarsest level has about `top_values` values in each replicate. Collective.
  Ordering(const Communicator& comm, const Observations& data, SearchSpace space, int block_size, int top_values);

  [[nodiscard]] const SearchSpace& space() const { return space_; }
  /// This rank's values, by rising position.
  [[nodiscard]] const Observations& values() const { return values_; }
  [[nodiscard]] const std::vector<Block>& blocks() const { return blocks_; }
  [[nodiscard]] int levels() const { return static_cast<int>(levels_.size()); }
  /// The positions of a level, on all ranks.
  [[nodiscard]] Range level(int number) const { return levels_[number].all; }
  [[nodiscard]] int level_of(Index position) const;
  /// Positions below this are on every rank, where they are also the rows' numbers.
  [[nodiscard]] Index shared() const { return shared_; }
  [[nodiscard]] Index position(Index row) const;
  /// How many of this rank's values come before a position: its row, if this rank holds it.
  [[nodiscard]] Index rows_before(Index position) const;
  [[nodiscard]] bool holds(Index position) const { return levels_[level_of(position)].here.contains(position); }
  /// The rank that holds a position which is not shared.
  [[nodiscard]] int owner(Index position) const;

 private:
  struct Level {
    Range all, here;
    Index first_row = 0;
  };
  [[nodiscard]] Index run_size() const;
  void share_out(const Communicator& comm, RowMatrix sorted, const std::vector<Index>& level_sizes);
  void cut_into_blocks(Range run, int level);

  SearchSpace space_;
  int block_size_, ranks_;
  Observations values_;
  std::vector<Level> levels_;
  Index shared_ = 0;
  std::vector<Block> blocks_;
};

}  // namespace ggpcm
