#include "engines/blocks/tiled.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "engines/blocks/absences.hpp"
#include "engines/blocks/tile_batch.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm {
namespace {

/// A local system of the entries of a stencil, less some.
class StencilSystem {
 public:
  StencilSystem(Counters& counters, LocalSystem& system, const FrameValues& values, const TileSet& set)
      : counters_(counters),
        system_(system),
        values_(values),
        set_(set),
        outputs_(system.process().covariance.outputs()) {}

  /// As LocalSystem::factorise.
  [[nodiscard]] bool factorise(std::span<const int> absent) {
    system_.clear();
    members_.clear();
    Index block_size = 0;
    for (int k = 0; k < set_.entries; ++k) {
      if (!absent.empty() && absent.front() == k) {
        absent = absent.subspan(1);
        continue;
      }
      members_.push_back({k * values_.width() / outputs_, &set_.points[k / outputs_], k % outputs_});
      system_.add(members_.back().point->data(), members_.back().output, values_.known_noise(members_.back().output));
      block_size += k >= set_.neighbours ? 1 : 0;
    }
    counters_.add("blocks.stencils", 1);
    return system_.factorise(block_size);
  }

  /// Writes y - trend, and 0 where the tile has no value.
  void residuals(const TileSet::Tile& tile, double* to) const {
    const Trend& trend = system_.process().trend;
    std::fill_n(to, members_.size(), 0.0);
    for_each_value(tile, [&](Index k, int output, const Place& x, const double* value) {
      to[k] = *value - trend.at(output, x.data(), value + 1);
    });
  }

  /// Carries a row of LocalSystem::by_mean back to the trend's coefficients.
  void pull_trend(const TileSet::Tile& tile, Index mean_row, double weight, Matrix& by_trend) const {
    const TrendBasis basis = system_.process().trend.basis;
    for (int r = 0; r < basis.size(); ++r) {
      for_each_value(tile, [&](Index k, int output, const Place& x, const double* value) {
        by_trend(r, output) += weight * system_.by_mean(mean_row, k) * basis.regressor(r, x.data(), value + 1);
      });
    }
  }

 private:
  struct Member {
    Index column;  // of TileSet::values
    const Place* point;
    int output;
  };
  template <class Visit>
  void for_each_value(const TileSet::Tile& tile, Visit visit) const {
    const double* row = &set_.values(tile.row, 0);
    for (Index k = 0; k < std::ssize(members_); ++k) {
      const Member& member = members_[k];
      if (std::isnan(row[member.column])) continue;
      Place x;
#pragma GCC unroll 4
      for (int a = 0; a < kMaxAxes; ++a) x[a] = (*member.point)[a] + tile.shift[a];
      visit(k, member.output, x, row + member.column);
    }
  }

  Counters& counters_;
  LocalSystem& system_;
  const FrameValues& values_;
  const TileSet& set_;
  int outputs_;
  std::vector<Member> members_;
};

/// Adds the terms of tiles to a likelihood. A group of tiles either has a factorisation of the entries that it has, or
/// borrows that of the whole stencil and integrates the others out. The two differ only in rounding and in cost.
class TilePass {
 public:
  TilePass(Counters& counters, LocalSystem& system, const FrameValues& values, bool gradient,
           Interruption& interruption, Likelihood& sum)
      : counters_(counters),
        system_(system),
        values_(values),
        gradient_(gradient),
        interruption_(interruption),
        sum_(sum) {}

  /// False if a factorisation failed.
  bool add(const TileSet& set) {
    StencilSystem stencil(counters_, system_, values_, set);
    std::vector<const Group*> borrowers, others;
    double saving = 0;
    for (const Group& group : set.groups) {
      const double saved = saving_of_borrowing(set, group);
      (saved > 0 ? borrowers : others).push_back(&group);
      saving += std::max(0.0, saved);
    }
    if (saving > cost_of_lending(set) && lend(stencil)) {
      add_groups(set, stencil, borrowers, true);
    } else {
      others.insert(others.end(), borrowers.begin(), borrowers.end());
    }
    return std::ranges::all_of(others, [&](const Group* group) {
      if (!stencil.factorise(group->absent)) return false;
      add_groups(set, stencil, {&group, 1}, false);
      return true;
    });
  }

 private:
  using Group = TileSet::Group;
  static constexpr Index kTilesAtOnce = 96;

  // Costs count multiplications. An entry of a covariance matrix takes about as long as this many.
  static constexpr double kEntry = 100, kGather = 10;
  [[nodiscard]] double saving_of_borrowing(const TileSet& set, const Group& group) const {
    const auto n = static_cast<double>(set.entries), m = static_cast<double>(group.absent.size());
    const double own = (n - m) * (n - m) * ((n - m) / 6 + kEntry / 2 + (gradient_ ? (n - m) / 4 : 0));
    const double each = m * m * (gradient_ ? m : m / 3) + kGather * m * (n + m) + n * n;
    return m == 0 ? own : own - static_cast<double>(group.tiles.size()) * each;
  }
  [[nodiscard]] double cost_of_lending(const TileSet& set) const {
    const auto n = static_cast<double>(set.entries);
    return n * n * ((gradient_ ? 3.5 : 1) * n + kEntry);
  }

  bool lend(StencilSystem& stencil) {
    if (!stencil.factorise({})) return false;
    invert_transposed(system_.factor(), z_);
    return of_all_.reset(system_.factor(), z_, system_.size()) &&
           of_neighbours_.reset(system_.factor(), z_, system_.neighbours());
  }

  void add_groups(const TileSet& set, const StencilSystem& stencil, std::span<const Group* const> groups, bool fill) {
    std::vector<std::pair<const TileSet::Tile*, const Group*>> tiles;
    for (const Group* group : groups) {
      for (Index t = group->tiles.begin; t < group->tiles.end; ++t) tiles.emplace_back(&set.tiles[t], group);
    }
    for (Index first = 0; first < std::ssize(tiles); first += kTilesAtOnce) {
      const Index count = std::min(kTilesAtOnce, std::ssize(tiles) - first);
      all_.resize(system_.size(), count);
      neighbours_.resize(system_.size(), fill ? count : 0);
      double value = 0;
      for (Index t = 0; t < count; ++t) {
        if (fill || t == 0) interruption_.poll();
        const auto [tile, group] = tiles[first + t];
        stencil.residuals(*tile, &all_(0, t));
        if (!fill) continue;
        neighbours_.view().col(t) = all_.view().col(t);
        value += of_all_.fill(group->absent, &all_(0, t), gradient_) -
                 of_neighbours_.fill(group->absent, &neighbours_(0, t), gradient_);
      }
      whiten(all_, z_);
      const PackedMatrix& given = fill ? whiten(neighbours_, given_) : z_;
      sum_.value += set.weight * (value + system_.log_density(z_, given));
      if (!gradient_) continue;
      system_.add_weights(z_, given, set.weight);
      for (Index t = 0; t < count; ++t) stencil.pull_trend(*tiles[first + t].first, t, set.weight, sum_.by_trend);
    }
    if (gradient_ && fill) {
      of_all_.add_weights(set.weight, system_.weights());
      of_neighbours_.add_weights(-set.weight, system_.weights());
    }
    if (gradient_) system_.pull(sum_);
    if (fill) counters_.add("blocks.borrowers", static_cast<double>(tiles.size()));
  }

  const PackedMatrix& whiten(const PackedMatrix& columns, PackedMatrix& rows) const {
    transpose(columns, rows);
    solve_rows(system_.factor(), rows);
    return rows;
  }

  Counters& counters_;
  LocalSystem& system_;
  const FrameValues& values_;
  bool gradient_;
  Interruption& interruption_;
  Likelihood& sum_;
  Absences of_all_, of_neighbours_;
  PackedMatrix all_, neighbours_, z_, given_;
};

class TiledBlocks final : public Conditionals {
 public:
  TiledBlocks(const Communicator& comm, const Observations& data, const Layout& layout, const FrameValues& values,
              Tiling tiling)
      : comm_(comm),
        layout_(layout),
        values_(values),
        tiling_(std::move(tiling)),
        level_sizes_(Vector::Zero(tiling_.levels())) {
    for (Index i = 0; i < data.size(); ++i) ++level_sizes_[tiling_.level_of(values.frame().cell_of(data.x(i)))];
    comm.sum_in_place(elements(level_sizes_));
  }

  void choose(const Request& request, Interruption& interruption) override {
    is_subset_ = request.subset_values > 0;
    const Index asked = is_subset_ ? request.subset_values : request.batch_values;
    const Key key = asked > 0 && asked < layout_.values ? Key(asked, is_subset_, request.subset_key) : Key();
    if (chosen_ == key) return;
    chosen_.reset();
    sets_.clear();
    sets_ = fetch_tiles(comm_, layout_, tiling_, values_, level_sizes_, request, interruption);
    chosen_ = key;
  }

  void add_likelihood(LocalSystem& system, bool gradient, Interruption& interruption, Likelihood& sum) override {
    TilePass pass(comm_.counters(), system, values_, gradient, interruption, sum);
    Index values = 0, orders = 0, blocks = 0;
    for (const TileSet& set : sets_) {
      if (!pass.add(set)) break;
      for (const TileSet::Group& group : set.groups) {
        const Index absent = group.absent.end() - std::ranges::lower_bound(group.absent, set.neighbours);
        values += group.tiles.size() * (set.entries - set.neighbours - absent);
        orders += group.tiles.size() * (set.entries - std::ssize(group.absent));
        blocks += group.tiles.size();
      }
    }
    interruption.finish();
    if (!is_subset_) sum.values += values;
    count_blocks(comm_.counters(), blocks, values, orders);
  }

  RowMatrix scores(LocalSystem& system, Index rows, const Random& random, Interruption& interruption) override {
    Vector blocks = Vector::Zero(tiling_.levels());
    for (const TileSet& set : sets_) blocks[set.level] += static_cast<double>(set.tiles.size());
    comm_.sum_in_place(elements(blocks));
    const ScoreSample sample(blocks, rows, random);
    Index total = 0, first = 0;
    for (const TileSet& set : sets_) {
      for (const TileSet::Tile& tile : set.tiles) total += sample.rows(set.level, tile.turn);
    }
    RowMatrix result = RowMatrix::Zero(total, Likelihood(system.process()).gradient().size());
    for (const TileSet& set : sets_) {
      StencilSystem stencil(comm_.counters(), system, values_, set);
      for (const TileSet::Group& group : set.groups) {
        bool factorised = false;
        for (const TileSet::Tile& tile : std::span(set.tiles).subspan(group.tiles.begin, group.tiles.size())) {
          const Index count = sample.rows(set.level, tile.turn);
          if (count == 0) continue;
          factorised = factorised || stencil.factorise(group.absent);
          if (!factorised) break;
          write_scores(system, random.stream(set.level).stream(set.stencil).stream(tile.repeat),
                       std::sqrt(set.weight) * sample.scale(set.level), result.middleRows(first, count), interruption,
                       [&](Index row, Matrix& by_trend) { stencil.pull_trend(tile, row, 1, by_trend); });
          first += count;
        }
      }
    }
    interruption.finish();
    return result;
  }

 private:
  using Key = std::tuple<Index, bool, std::uint64_t>;

  const Communicator& comm_;
  const Layout& layout_;
  const FrameValues& values_;
  Tiling tiling_;
  Vector level_sizes_;
  std::optional<Key> chosen_;
  bool is_subset_ = false;
  std::vector<TileSet> sets_;
};

}  // namespace

std::unique_ptr<Conditionals> make_tiled_blocks(const Communicator& comm, const Observations& data,
                                                const Layout& layout, const FrameValues& values,
                                                const SearchSpace& space, const BlockSettings& settings) {
  constexpr Index kFewestRepeats = 8;
  Tiling tiling(values.frame(), layout, space, settings);
  if (tiling.levels() == 1 || tiling.repeats(tiling.levels() - 1) < kFewestRepeats) return nullptr;
  return std::make_unique<TiledBlocks>(comm, data, layout, values, std::move(tiling));
}

}  // namespace ggpcm
