#include "engines/blocks/ordering.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

#include "ggpcm/data/sort.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm {
namespace {

constexpr Index kBlocksPerRun = 16;   // a run of the Morton curve is never divided between ranks
constexpr Index kSharedBlocks = 128;  // the coarse levels that every rank holds

struct Member {
  Place place;
  int row;
};

/// Halves the members along their widest axis until each part is a block, and appends the blocks' sizes.
void bisect(std::span<Member> members, int axes, Index block_size, std::vector<int>& sizes) {
  const Index blocks = (std::ssize(members) + block_size - 1) / block_size;
  if (blocks == 1) {
    sizes.push_back(static_cast<int>(members.size()));
    return;
  }
  int widest = 0;
  double width = 0;
  for (int a = 0; a < axes; ++a) {
    const auto [low, high] = std::ranges::minmax(members, {}, [a](const Member& m) { return m.place[a]; });
    if (high.place[a] - low.place[a] > 1.0001 * width) widest = a, width = high.place[a] - low.place[a];
  }
  const Index half = std::ssize(members) * (blocks / 2) / blocks;
  std::ranges::nth_element(members, members.begin() + half, {},
                           [widest](const Member& m) { return std::pair(m.place[widest], m.row); });
  bisect(members.first(half), axes, block_size, sizes);
  bisect(members.subspan(half), axes, block_size, sizes);
}

}  // namespace

Ordering::Ordering(const Communicator& comm, const Observations& data, SearchSpace space, int block_size,
                   int top_values)
    : space_(std::move(space)), block_size_(block_size), ranks_(comm.size()), values_(data.with_records({})) {
  const PhaseTimer timer(comm.counters(), "blocks.order");
  const double tops = static_cast<double>(comm.sum(data.size())) / data.replicates / top_values;
  const int finest = static_cast<int>(std::ceil(std::log2(std::max(tops, 1.0)) / 2));
  const auto replicate_of = [&](const double* row) { return static_cast<int>(row[data.axes + 3]); };
  const auto level_of_row = [&](const double* row) {
    return std::max(0, finest - std::countl_zero(point_hash(row, data.axes, replicate_of(row))) / 2);
  };
  std::vector<Index> level_sizes(finest + 1);
  for (Index i = 0; i < data.size(); ++i) ++level_sizes[level_of_row(data.x(i))];
  comm.sum_in_place(level_sizes);
  const auto key = [&](const double* row) {
    return SortKey(static_cast<std::uint64_t>(level_of_row(row)) << 32U | replicate_of(row), space_.morton(row));
  };
  share_out(comm, sort_rows(comm, data.records, key), level_sizes);

  for (int number = 0; number < levels(); ++number) {
    const Index end = levels_[number].first_row + levels_[number].here.size();
    for (Index row = levels_[number].first_row; row < end; row += run_size()) {
      cut_into_blocks({row, std::min(row + run_size(), end)}, number);
    }
  }
}

Index Ordering::run_size() const { return kBlocksPerRun * block_size_; }

void Ordering::share_out(const Communicator& comm, RowMatrix sorted, const std::vector<Index>& level_sizes) {
  Index position = 0, row = 0;
  for (const Index size : level_sizes) {
    Level level{.all = {position, position + size}, .here = {position, position + size}, .first_row = row};
    if (level.all.end <= kSharedBlocks * block_size_) {
      shared_ = level.all.end;
    } else {
      const Range runs = comm.share((size + run_size() - 1) / run_size());
      level.here = {position + std::min(size, runs.begin * run_size()),
                    position + std::min(size, runs.end * run_size())};
    }
    position += size;
    row += level.here.size();
    levels_.push_back(level);
  }
  if (ranks_ == 1) {
    values_.records = std::move(sorted);
    return;
  }
  const Index offset = comm.offset(sorted.rows());
  const Index coarse = std::clamp<Index>(shared_ - offset, 0, sorted.rows());
  const RowMatrix everywhere = all_gather_rows(comm, sorted.topRows(coarse));
  sorted = sorted.bottomRows(sorted.rows() - coarse).eval();
  std::vector<int> owners(sorted.rows());
  for (Index i = 0; i < sorted.rows(); ++i) owners[i] = owner(offset + coarse + i);
  const RowMatrix own = route_rows(comm, std::move(sorted), owners);
  values_.resize(row);
  values_.records.topRows(shared_) = everywhere;
  values_.records.bottomRows(own.rows()) = own;
}

void Ordering::cut_into_blocks(Range run, int level) {
  std::vector<Member> members;
  for (Index row = run.begin; row < run.end; ++row) {
    members.push_back({space_.place(values_.x(row)), static_cast<int>(row)});
  }
  std::vector<int> sizes;
  for (Index first = 0, next = 1; first < run.size(); ++next) {
    if (next < run.size() && values_.replicate(run.begin + next) == values_.replicate(run.begin + first)) continue;
    bisect(std::span(members).subspan(first, next - first), space_.axes(), block_size_, sizes);
    first = next;
  }
  std::vector<int> rows(members.size());
  std::ranges::transform(members, rows.begin(), &Member::row);
  int first = 0;
  for (const int size : sizes) {
    std::sort(rows.begin() + first, rows.begin() + first + size);  // keeps the outputs at one point together
    blocks_.push_back({static_cast<int>(run.begin) + first, size, level});
    first += size;
  }
  values_.records.middleRows(run.begin, run.size()) = values_.records(rows, Eigen::all).eval();
}

int Ordering::level_of(Index position) const {
  int number = levels() - 1;
  while (levels_[number].all.begin > position) --number;
  return number;
}

Index Ordering::position(Index row) const {
  auto level = levels_.rbegin();
  while (level->first_row > row) ++level;
  return level->here.begin + row - level->first_row;
}

Index Ordering::rows_before(Index position) const {
  const Level& level = levels_[level_of(position)];
  return level.first_row + std::clamp<Index>(position - level.here.begin, 0, level.here.size());
}

int Ordering::owner(Index position) const {
  const Range all = level(level_of(position));
  const Index runs = (all.size() + run_size() - 1) / run_size(), run = (position - all.begin) / run_size();
  return static_cast<int>(((run + 1) * ranks_ - 1) / runs);
}

}  // namespace ggpcm
