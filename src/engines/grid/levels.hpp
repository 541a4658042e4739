#pragma once

#include "engines/grid/lattice.hpp"

namespace ggpcm::grid {

/// The cells whose coordinates are multiples of a stride.
struct Level {
  Cell stride;
  Cell count;                 ///< of such cells along each dimension
  Cell radius;                ///< of the search for neighbours, in strides
  std::vector<Cell> offsets;  ///< of possible neighbours, in strides, most correlated first
};

/// Nested lattices, from all the cells to the origin alone. Each halves the one before it along the dimension on which
/// neighbours are the most correlated. A cell belongs to the coarsest that holds it.
class Levels {
 public:
  Levels(const Lattice& lattice, const Covariance& covariance);

  [[nodiscard]] int size() const { return static_cast<int>(levels_.size()); }
  [[nodiscard]] const Level& operator[](int level) const { return levels_[level]; }
  [[nodiscard]] int level_of(const Cell& cell) const;
  /// How many rows away a cell of this level can still be somebody's neighbour.
  [[nodiscard]] Index halo(int level) const { return halos_[level]; }

 private:
  std::vector<Level> levels_;
  std::vector<Index> halos_;
  std::vector<std::vector<int>> halved_after_;  // per dimension, the last level with stride 1, 2, 4, ...
};

}  // namespace ggpcm::grid
