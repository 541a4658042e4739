// Which data a prediction is conditioned on. That depends on where the target is, never on the other targets.
#pragma once

#include <vector>

#include "engines/blocks/arrangement.hpp"

namespace ggpcm {

/// A box of the search space whose targets share their neighbours.
struct Cell {
  Place centre, half_size;
  int replicate = 0;
  std::vector<int> targets;
};

class Neighbourhoods {
 public:
  /// The arguments must outlive this.
  Neighbourhoods(const Communicator& comm, const Layout& layout, const Ordering& ordering, int neighbours);

  /// Halves cells until each is small beside the reach of its neighbours. Collective.
  [[nodiscard]] std::vector<Cell> cells_of(const Targets& targets);
  /// For each cell, the positions of the nearest values, of some on every coarser level, and of some across any gap
  /// that it lies in. Collective.
  [[nodiscard]] std::vector<std::vector<Index>> positions_for(std::span<const Cell> cells);

 private:
  [[nodiscard]] std::vector<Cell> root_cells(const std::vector<Place>& places, const Targets& targets) const;
  /// The hits of cell c and output i are at c outputs + i.
  [[nodiscard]] std::vector<std::vector<Hit>> nearest(std::span<const Cell> cells);
  [[nodiscard]] bool is_small(const Cell& cell, std::span<const std::vector<Hit>> hits) const;
  void add_far_queries(const Cell& cell, std::span<const std::vector<Hit>> near, std::vector<Query>& queries) const;

  const Communicator& comm_;
  const Ordering& ordering_;
  NeighbourSearch search_;
  int axes_, dimensions_, outputs_;
  Index values_;
  Vector counts_;
  std::vector<int> shares_;
};

}  // namespace ggpcm
