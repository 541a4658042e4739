#include "engines/blocks/tile_batch.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include "engines/blocks/conditionals.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm {
namespace {

constexpr Index kTilesToShare = 16;  // fewer cost as much as their stencil's precision does
constexpr Index kNumbersPerFetch = 1 << 19;

/// Visits of 0..count at this step, modulo count, reach each once and stay evenly spread.
Index golden_step(Index count) {
  auto step = static_cast<Index>(static_cast<double>(count) / std::numbers::phi);
  while (std::gcd(step, count) != 1) ++step;
  return step;
}

/// A stencil gives the first of its repeats in a fixed order, so batches are nested. A subset starts anywhere.
std::vector<TileSet> deal_tiles(const Communicator& comm, const Tiling& tiling, const Vector& level_sizes,
                                const Request& request) {
  const bool is_subset = request.subset_values > 0;
  const Vector shares = shares_in_batch(level_sizes, is_subset ? request.subset_values : request.batch_values);
  std::vector<TileSet> sets;
  std::vector<Index> loads(comm.size());
  for (int level = tiling.levels() - 1; level >= 0; --level) {
    const Index repeats = tiling.repeats(level), step = golden_step(repeats);
    for (Index stencil = 0; stencil < tiling.stencils(level); ++stencil) {
      const Random random = Random(is_subset ? request.subset_key : 0).stream(level).stream(stencil);
      const double rounding = is_subset ? random.uniform(0) : golden_turn(stencil + 1);
      const auto count = static_cast<Index>(shares[level] * static_cast<double>(repeats) + rounding);
      const auto start = static_cast<Index>(random.bits(1) % repeats);
      const Index parts = std::min(count, std::clamp<Index>(count / kTilesToShare, 1, comm.size()));
      for (Index part = 0; part < parts; ++part) {
        const Range own = even_share(count, parts, part);
        const auto idlest = std::ranges::min_element(loads);
        *idlest += own.size() + 4 * std::min(own.size(), kTilesToShare);
        if (idlest - loads.begin() != comm.rank()) continue;
        TileSet& set = sets.emplace_back(level, stencil, is_subset ? 1 / shares[level] : 1);
        for (Index k = own.begin; k < own.end; ++k) {
          const double turn = (static_cast<double>(k) + golden_turn(stencil)) / static_cast<double>(count);
          set.tiles.push_back({(start + k * step) % repeats, turn, {}, k - own.begin});
        }
      }
    }
  }
  return sets;
}

void group_by_absent(TileSet& set) {
  const Index fields = set.values.cols() / set.entries;
  std::map<std::vector<int>, std::vector<TileSet::Tile>> groups;
  std::vector<int> absent;
  for (const TileSet::Tile& tile : set.tiles) {
    absent.clear();
    for (int k = 0; k < set.entries; ++k) {
      if (std::isnan(set.values(tile.row, k * fields))) absent.push_back(k);
    }
    const Index absent_in_tile = absent.end() - std::ranges::lower_bound(absent, set.neighbours);
    if (absent_in_tile < set.entries - set.neighbours) groups[absent].push_back(tile);
  }
  set.tiles.clear();
  while (!groups.empty()) {
    auto group = groups.extract(groups.begin());
    const Index first = std::ssize(set.tiles);
    set.tiles.insert(set.tiles.end(), group.mapped().begin(), group.mapped().end());
    set.groups.push_back({{first, std::ssize(set.tiles)}, std::move(group.key())});
  }
}

/// Asks for the cells of tiles, and fetches them in rounds of bounded size, in which all ranks take part.
class TileFetcher {
 public:
  TileFetcher(const Communicator& comm, const FrameValues& values, Interruption& interruption)
      : comm_(comm), values_(values), interruption_(interruption) {}

  void ask(const std::vector<FrameCell>& cells, const Tiling::Repeat& repeat, double* destination) {
    for (FrameCell cell : cells) {
      for (int d = 1; d < kFrameDimensions; ++d) cell[d] += repeat.shift[d];
      numbers_.push_back(values_.frame().number(cell, repeat.replicate));
    }
    destinations_.emplace_back(destination, cells.size() * values_.width());
    if (std::ssize(numbers_) * values_.width() > kNumbersPerFetch) round(true);
  }
  void finish() {
    for (bool more = true; more;) more = round(false);
  }

 private:
  bool round(bool more) {
    interruption_.finish();
    const RowMatrix rows = values_.fetch(numbers_);
    const double* from = rows.data();
    for (const std::span<double> to : destinations_) {
      std::copy_n(from, to.size(), to.begin());
      from += to.size();
    }
    numbers_.clear();
    destinations_.clear();
    return comm_.any(more);
  }

  const Communicator& comm_;
  const FrameValues& values_;
  Interruption& interruption_;
  std::vector<Index> numbers_;
  std::vector<std::span<double>> destinations_;
};

}  // namespace

std::vector<TileSet> fetch_tiles(const Communicator& comm, const Layout& layout, const Tiling& tiling,
                                 const FrameValues& values, const Vector& level_sizes, const Request& request,
                                 Interruption& interruption) {
  const PhaseTimer timer(comm.counters(), "blocks.tiles");
  const Frame& frame = values.frame();
  std::vector<TileSet> sets = deal_tiles(comm, tiling, level_sizes, request);
  TileFetcher fetcher(comm, values, interruption);
  for (TileSet& set : sets) {
    const TileStencil stencil = tiling.stencil(set.level, set.stencil);
    if (stencil.cells.empty()) continue;
    for (const FrameCell& cell : stencil.cells) set.points.push_back(frame.point(cell));
    set.entries = std::ssize(stencil.cells) * layout.outputs;
    set.neighbours = stencil.neighbours * layout.outputs;
    set.values.resize(std::ssize(set.tiles), std::ssize(stencil.cells) * values.width());
    for (TileSet::Tile& tile : set.tiles) {
      const Tiling::Repeat repeat = tiling.repeat(set.level, tile.repeat);
      for (int a = 0; a < layout.axes; ++a) tile.shift[a] = static_cast<double>(repeat.shift[1 + a]) * frame.step(a);
      fetcher.ask(stencil.cells, repeat, &set.values(tile.row, 0));
    }
  }
  fetcher.finish();
  std::erase_if(sets, [](const TileSet& set) { return set.entries == 0; });
  for (TileSet& set : sets) group_by_absent(set);
  return sets;
}

}  // namespace ggpcm
