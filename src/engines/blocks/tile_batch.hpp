#pragma once

#include "engines/blocks/frame_values.hpp"
#include "engines/blocks/tiling.hpp"

namespace ggpcm {

/// Some repeats of one stencil, with their values. An entry is one output at one of its cells, with the output fastest.
struct TileSet {
  struct Tile {
    Index repeat;
    double turn;  ///< those of a level spread evenly over 0..1
    Place shift;  ///< from `points`
    Index row;    ///< of `values`
  };
  /// Tiles that lack the same entries.
  struct Group {
    Range tiles;
    std::vector<int> absent;
  };
  int level = 0;
  Index stencil = 0;
  double weight = 1;
  std::vector<Place> points;
  Index entries = 0, neighbours = 0;
  std::vector<Tile> tiles;  ///< those with a value of their own, by group
  std::vector<Group> groups;
  RowMatrix values;  ///< for each entry a value, or NaN, and its covariates
};

/// This rank's part of the tiles that a request asks for, given the values on each level. All ranks get about the same
/// work, and few of them share a stencil. Collective.
[[nodiscard]] std::vector<TileSet> fetch_tiles(const Communicator& comm, const Layout& layout, const Tiling& tiling,
                                               const FrameValues& values, const Vector& level_sizes,
                                               const Request& request, Interruption& interruption);

}  // namespace ggpcm
