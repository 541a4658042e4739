// Block-cyclic covariance matrices. A rank builds, and pulls back through, its own tiles alone.
#pragma once

#include <functional>
#include <vector>

#include "engines/gram.hpp"
#include "linalg/sweeps.hpp"

namespace ggpcm::dense {

/// One output at one point.
struct Site {
  const double* x;
  int output;
};
using Sites = std::vector<Site>;

/// Every output at each of the chosen rows of `points`, outputs fastest.
[[nodiscard]] Sites sites_at(const RowMatrix& points, std::span<const Index> chosen, int outputs);

/// The sites of each tile that `axis` deals to its owner.
[[nodiscard]] std::vector<Entries> own_tiles(const CyclicAxis& axis, const Sites& sites, int axes);

/// Fills the top left of `local` with the covariances between the sites of the tiles.
void fill_tiles(Counters& counters, Gram& gram, const std::vector<Entries>& rows, const std::vector<Entries>& columns,
                Matrix& local);

/// The covariance matrix of the sites: its lower triangle, with zeros in the tiles above.
[[nodiscard]] DistributedMatrix lower_covariance(Gram& gram, const ProcessGrid& grid, const Sites& sites, int axes,
                                                 const Pause& pause = {});

/// This rank's tile at a global position, on or below the diagonal.
struct Tile {
  Index row, column;
  const Entries &rows, &columns;
  MatrixRef values;
};
void for_each_lower_tile(DistributedMatrix& matrix, const Sites& sites, int axes, const Pause& pause,
                         const std::function<void(Tile&)>& visit);

}  // namespace ggpcm::dense
