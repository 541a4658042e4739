#include "engines/blocks/neighbourhoods.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace ggpcm {
namespace {

constexpr Index kCellsPerSearch = 4096;
constexpr double kSmallestCell = 0.05;  // in spacings, for data piled on one point
constexpr double kGapShare = 0.3;       // a cell in a gap may grow by this much of its distance from the data
constexpr double kValuesInAGap = 5;     // a smaller hole is only the chance of sampling
// Further neighbours, as multiples of the nearest: from each coarser level, round a gap, and across it.
constexpr double kFarShare = 0.1, kFarShareInGap = 0.2, kProbeShare = 0.25;
constexpr int kMoreInGap = 3;
constexpr double kProbeDistance = 1.3;  // in depths of the gap

double radius_of(const Cell& cell) {
  double square = 0;
  for (const double half : cell.half_size) square += half * half;
  return std::sqrt(square);
}

void add_halves(const Cell& cell, const std::vector<Place>& places, std::vector<Cell>& cells) {
  const auto axis = std::ranges::max_element(cell.half_size) - cell.half_size.begin();
  for (const double side : {-1.0, 1.0}) {
    Cell half{cell.centre, cell.half_size, cell.replicate, {}};
    half.half_size[axis] /= 2;
    half.centre[axis] += side * half.half_size[axis];
    for (const int target : cell.targets) {
      if ((places[target][axis] < cell.centre[axis]) == (side < 0)) half.targets.push_back(target);
    }
    if (!half.targets.empty()) cells.push_back(std::move(half));
  }
}

}  // namespace

Neighbourhoods::Neighbourhoods(const Communicator& comm, const Layout& layout, const Ordering& ordering, int neighbours)
    : comm_(comm),
      ordering_(ordering),
      search_(comm, ordering),
      axes_(layout.axes),
      dimensions_(layout.sphere ? axes_ - 1 : axes_),
      outputs_(layout.outputs),
      values_(ordering.level(ordering.levels() - 1).end),
      counts_(layout.counts),
      shares_(share_among_outputs(layout, neighbours)) {}

std::vector<Cell> Neighbourhoods::root_cells(const std::vector<Place>& places, const Targets& targets) const {
  const Place& size = ordering_.space().size();
  std::map<std::pair<int, Place>, std::vector<int>> tiles;  // the data's box, repeated without end
  for (int i = 0; i < targets.size(); ++i) {
    Place centre{};
    for (int a = 0; a < axes_; ++a) centre[a] = (std::floor(places[i][a] / size[a]) + 0.5) * size[a];
    tiles[{targets.replicate(i), centre}].push_back(i);
  }
  Place half_size{};
  for (int a = 0; a < axes_; ++a) half_size[a] = size[a] / 2;
  std::vector<Cell> cells;
  cells.reserve(tiles.size());
  for (auto& [key, members] : tiles) cells.push_back({key.second, half_size, key.first, std::move(members)});
  return cells;
}

std::vector<std::vector<Hit>> Neighbourhoods::nearest(std::span<const Cell> cells) {
  std::vector<Query> queries;
  for (const Cell& cell : cells) {
    for (int i = 0; i < outputs_; ++i) queries.push_back({cell.centre, values_, cell.replicate, i, shares_[i]});
  }
  return search_.find(queries);
}

bool Neighbourhoods::is_small(const Cell& cell, std::span<const std::vector<Hit>> hits) const {
  const double radius = radius_of(cell), depth_share = axes_ <= 2 ? 0.65 : 0.8;
  for (int i = 0; i < outputs_ && radius > kSmallestCell; ++i) {
    if (hits[i].empty() || std::ssize(hits[i]) < shares_[i] || shares_[i] == counts_[i]) continue;  // it has them all
    const double gap = std::sqrt(hits[i].front().squared_distance), reach = std::sqrt(hits[i].back().squared_distance);
    if (radius > depth_share * (reach - gap) + kGapShare * gap) return false;
  }
  return true;
}

std::vector<Cell> Neighbourhoods::cells_of(const Targets& targets) {
  std::vector<Place> places(targets.size());
  for (Index i = 0; i < targets.size(); ++i) places[i] = ordering_.space().place(&targets.x(i, 0));
  std::vector<Cell> waiting = root_cells(places, targets), done;
  while (comm_.any(!waiting.empty())) {
    const auto first = waiting.end() - std::min(kCellsPerSearch, std::ssize(waiting));
    std::vector<Cell> batch(std::make_move_iterator(first), std::make_move_iterator(waiting.end()));
    waiting.erase(first, waiting.end());
    const std::vector<std::vector<Hit>> hits = nearest(batch);
    for (std::size_t c = 0; c < batch.size(); ++c) {
      if (is_small(batch[c], std::span(hits).subspan(c * outputs_, outputs_))) {
        done.push_back(std::move(batch[c]));
      } else {
        add_halves(batch[c], places, waiting);
      }
    }
  }
  return done;
}

void Neighbourhoods::add_far_queries(const Cell& cell, std::span<const std::vector<Hit>> near,
                                     std::vector<Query>& queries) const {
  double gap = 0;  // the widest that any output has here
  for (const std::vector<Hit>& hits : near) {
    if (hits.empty() || !(hits.back().squared_distance > 0)) continue;
    // A gap could hold many values at the density beyond it.
    const double depth = std::sqrt(hits.front().squared_distance), reach = std::sqrt(hits.back().squared_distance);
    if (std::pow(depth / reach, dimensions_) * static_cast<double>(hits.size()) > kValuesInAGap)
      gap = std::max(gap, depth);
  }
  // Every output looks across it: how they differ at its edges tells how they differ inside.
  for (int output = 0; output < outputs_; ++output) {
    Query query{.place = cell.centre, .replicate = cell.replicate, .output = output};
    // The nearest values already hold a quarter of their number from the next level up, and so on. Among dense data,
    // the coarsest levels add nothing to those.
    for (int up = 1; up < ordering_.levels() && (gap > 0 || up <= 4); ++up) {
      query.before = ordering_.level(ordering_.levels() - 1 - up).end;
      query.count =
          static_cast<int>(std::ceil(shares_[output] * (std::pow(0.25, up) + (gap > 0 ? kFarShareInGap : kFarShare))));
      queries.push_back(query);
    }
    query.before = values_;
    query.count = kMoreInGap * shares_[output];
    if (gap > 0) queries.push_back(query);
    query.count = std::max(2, static_cast<int>(kProbeShare * shares_[output] / axes_));
    for (int probe = 0; probe < 2 * axes_ && gap > 0; ++probe) {
      query.place = cell.centre;
      query.place[probe / 2] += (probe % 2 == 0 ? 1 : -1) * kProbeDistance * gap;
      queries.push_back(query);
    }
  }
}

std::vector<std::vector<Index>> Neighbourhoods::positions_for(std::span<const Cell> cells) {
  std::vector<std::vector<Index>> positions(cells.size());
  std::vector<Query> queries;
  std::vector<std::size_t> cell_of_query;
  const std::vector<std::vector<Hit>> near = nearest(cells);
  for (std::size_t q = 0; q < near.size(); ++q) {
    for (const Hit& hit : near[q]) positions[q / outputs_].push_back(hit.position);
  }
  for (std::size_t c = 0; c < cells.size(); ++c) {
    add_far_queries(cells[c], std::span(near).subspan(c * outputs_, outputs_), queries);
    cell_of_query.resize(queries.size(), c);
  }
  const std::vector<std::vector<Hit>> far = search_.find(queries);
  for (std::size_t q = 0; q < far.size(); ++q) {
    for (const Hit& hit : far[q]) positions[cell_of_query[q]].push_back(hit.position);
  }
  return positions;
}

}  // namespace ggpcm
