#pragma once

#include <vector>

#include "engines/blocks/frame.hpp"
#include "ggpcm/engines/blocks.hpp"

namespace ggpcm {

/// The cells of a tile's neighbours and then its own, for one of the tiles that are translates of each other.
struct TileStencil {
  std::vector<FrameCell> cells;
  Index neighbours = 0;
};

/// Orders the cells of a frame periodically, whatever values they hold. A level has the cells at its strides that no
/// coarser level has, and is cut into tiles, which are taken in raster order. Nothing communicates.
///
/// Along the stations, and along an axis of one or two tiles, each tile has a stencil of its own. Along other axes and
/// over the replicates, tiles repeat a stencil, which may reach outside the frame.
class Tiling {
 public:
  /// The frame must outlive this. `settings` has no zeros left, and is met on average despite the frame's gaps.
  Tiling(const Frame& frame, const Layout& layout, const SearchSpace& space, const BlockSettings& settings);

  [[nodiscard]] int levels() const { return static_cast<int>(levels_.size()); }
  /// The level of the cell.
  [[nodiscard]] int level_of(const FrameCell& cell) const;
  [[nodiscard]] Index stencils(int level) const;
  /// Of each stencil of a level.
  [[nodiscard]] Index repeats(int level) const;
  [[nodiscard]] TileStencil stencil(int level, Index number) const;
  struct Repeat {
    FrameCell shift;
    Index replicate;
  };
  [[nodiscard]] Repeat repeat(int level, Index number) const;

 private:
  struct Level {
    FrameCell strides, tile, tiles;
    std::array<bool, kFrameDimensions> repeated;
  };
  /// How far apart, in the metric, cells are that differ by `count` along a dimension.
  [[nodiscard]] double length(int dimension, Index count) const;
  /// The dimension along which `sizes` is shortest and can still grow, or -1.
  [[nodiscard]] int shortest(const FrameCell& sizes) const;
  /// How many cells of a box at the origin lie at these strides.
  [[nodiscard]] double count(const FrameCell& box, const FrameCell& strides) const;
  void cut_into_tiles(int number, double cells_in_tile);
  [[nodiscard]] double squared_distance(const Place& a, const Place& b) const;
  /// Appends the `wanted` cells nearest to `centre` for which accept(cell) holds, at the strides from `anchor`.
  template <class Accept>
  void add_nearest(const Level& level, const Place& centre, const FrameCell& anchor, const FrameCell& strides,
                   Index wanted, Accept accept, std::vector<FrameCell>& cells) const;

  const Frame& frame_;
  Index replicates_;
  double neighbours_;  // in cells
  Matrix map_;
  Vector half_widths_;  // of the metric's unit ball, along each axis
  double diameter_ = 0;
  std::vector<Level> levels_;
};

}  // namespace ggpcm
