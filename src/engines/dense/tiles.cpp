#include "engines/dense/tiles.hpp"

#include "ggpcm/parallel/profile.hpp"

namespace ggpcm::dense {

Sites sites_at(const RowMatrix& points, std::span<const Index> chosen, int outputs) {
  Sites sites;
  sites.reserve(chosen.size() * outputs);
  for (const Index point : chosen) {
    for (int output = 0; output < outputs; ++output) sites.push_back({&points(point, 0), output});
  }
  return sites;
}

std::vector<Entries> own_tiles(const CyclicAxis& axis, const Sites& sites, int axes) {
  std::vector<Entries> tiles;
  for (Index i = 0, count = axis.count_below(std::ssize(sites)); i < count; ++i) {
    if (i % axis.block == 0) tiles.emplace_back(axes);
    const Site& site = sites[axis.global(i)];
    tiles.back().add(site.x, site.output);
  }
  return tiles;
}

void fill_tiles(Counters& counters, Gram& gram, const std::vector<Entries>& rows, const std::vector<Entries>& columns,
                Matrix& local) {
  const PhaseTimer timer(counters, "dense.kernel");
  Index j = 0;
  for (const Entries& across : columns) {
    Index i = 0;
    for (const Entries& down : rows) {
      gram.fill(down, across, local.block(i, j, down.size(), across.size()));
      i += down.size();
    }
    counters.add("dense.entries", static_cast<double>(i * across.size()));
    j += across.size();
  }
}

void for_each_lower_tile(DistributedMatrix& matrix, const Sites& sites, int axes, const Pause& pause,
                         const std::function<void(Tile&)>& visit) {
  const Index side = matrix.grid().rows().block;
  const std::vector<Entries> rows = own_tiles(matrix.grid().rows(), sites, axes);
  const std::vector<Entries> columns = own_tiles(matrix.grid().columns(), sites, axes);
  for (Index j = 0; j * side * matrix.grid().columns().parts < matrix.columns(); ++j) {  // as often on every rank
    if (pause) pause();
    for (Index i = 0; i < std::ssize(rows) && j < std::ssize(columns); ++i) {
      Tile tile{matrix.global_row(i * side), matrix.global_column(j * side), rows[i], columns[j],
                matrix.local().block(i * side, j * side, rows[i].size(), columns[j].size())};
      if (tile.row >= tile.column) visit(tile);
    }
  }
}

DistributedMatrix lower_covariance(Gram& gram, const ProcessGrid& grid, const Sites& sites, int axes,
                                   const Pause& pause) {
  const PhaseTimer timer(grid.comm().counters(), "dense.kernel");
  DistributedMatrix matrix(grid, std::ssize(sites), std::ssize(sites));
  Index entries = 0;
  for_each_lower_tile(matrix, sites, axes, pause, [&](Tile& tile) {
    if (tile.row == tile.column) {
      gram.fill_lower(tile.rows, tile.values);
    } else {
      gram.fill(tile.rows, tile.columns, tile.values);
    }
    entries += tile.values.size();
  });
  grid.comm().counters().add("dense.entries", static_cast<double>(entries));
  return matrix;
}

}  // namespace ggpcm::dense
