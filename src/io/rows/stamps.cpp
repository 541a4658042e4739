#include "io/rows/stamps.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "data/mix_bits.hpp"

namespace ggpcm::io {
namespace {

constexpr std::array<double, 18> kClockSteps{86400, 43200, 28800, 21600, 14400, 10800, 7200, 3600, 1800,
                                             1200,  900,   600,   360,   300,   120,   60,   30,   10};
constexpr double kWidestShare = 0.1;    // of a step, from the earliest stamp to the latest
constexpr double kWidestSeconds = 600;  // beyond this, the times are meant: a satellite's daily pass, say

/// The ticks are phase + k step.
struct Clock {
  double step, phase;

  [[nodiscard]] double tick(double stamp) const { return phase + step * std::rint((stamp - phase) / step); }
};

/// The stamps whose series has a different one at the same tick: a burst of fast samples, and no slip. Collective.
Index count_crowded(const Communicator& comm, const Table& table, Index input, const Clock& clock) {
  struct Entry {
    std::uint64_t cell;
    double stamp;
  };
  std::vector<Entry> entries(table.rows());
  std::vector<Index> counts(comm.size());
  const auto owner = [&](const Entry& entry) { return entry.cell % counts.size(); };
  for (Index row = 0; row < table.rows(); ++row) {
    std::uint64_t cell = table.replicates.empty() ? 0 : table.replicates[row];
    for (Index j = 0; j < table.inputs.cols(); ++j) {
      const double x = table.inputs(row, j);
      cell = mix_bits(cell ^ std::bit_cast<std::uint64_t>(j == input ? clock.tick(x) : x));
    }
    for (const double value : table.outputs.row(row)) cell = mix_bits(cell + (std::isnan(value) ? 1 : 0));
    entries[row] = {cell, table.inputs(row, input)};
    ++counts[owner(entries[row])];
  }
  std::ranges::sort(entries, {}, owner);
  entries = comm.exchange<Entry>(entries, counts);
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::pair(entry.cell, entry.stamp); });
  Index crowded = 0;
  for (std::size_t i = 1; i < entries.size(); ++i) {
    if (entries[i].cell == entries[i - 1].cell && entries[i].stamp != entries[i - 1].stamp) ++crowded;
  }
  return comm.sum(crowded);
}

/// Of the phases from `earliest` to `latest`, a whole step if there is one, else the stamps' median. Collective.
double choose_phase(const Communicator& comm, const Table& table, Index input, const Clock& clock, double earliest,
                    double latest) {
  if (const double whole = clock.step * std::ceil(earliest / clock.step); whole <= latest) return whole;
  const Index rows = comm.sum(table.rows());
  double lower = std::floor(earliest), upper = std::ceil(latest);
  while (lower < upper) {
    const double middle = std::floor((lower + upper) / 2);
    const Index below = std::ranges::count_if(table.inputs.col(input),
                                              [&](double x) { return x - clock.tick(x) + clock.phase <= middle; });
    2 * comm.sum(below) > rows ? upper = middle : lower = middle + 1;
  }
  return lower;
}

/// Nothing if the stamps follow no clock, or follow one exactly. Collective.
std::optional<Clock> find_clock(const Communicator& comm, const Table& table, Index input) {
  const auto stamps = table.inputs.col(input);
  const double first = comm.min(table.rows() > 0 ? stamps.minCoeff() : HUGE_VAL);
  const double extent = comm.max(table.rows() > 0 ? stamps.maxCoeff() : -HUGE_VAL) - first;
  for (const double step : kClockSteps) {
    if (!(extent >= 8 * step)) continue;
    Clock clock{step, first};
    const double widest = std::min(kWidestShare * step, kWidestSeconds);
    double early = 0, late = 0;
    for (Index row = 0; row < table.rows() && late - early <= widest; ++row) {
      const double slip = stamps[row] - clock.tick(stamps[row]);
      early = std::min(early, slip);
      late = std::max(late, slip);
    }
    early = comm.min(early);
    late = comm.max(late);
    if (late - early < 1e-3) break;
    if (late - early > widest || 100 * count_crowded(comm, table, input, clock) > comm.sum(table.rows())) continue;
    clock.phase = choose_phase(comm, table, input, clock, first + early, first + late);
    return clock;
  }
  return std::nullopt;
}

}  // namespace

void align_stamps(const Communicator& comm, Log& log, Table& table) {
  for (Index input = 0; input < table.inputs.cols(); ++input) {
    const Column& column = table.schema.inputs[input];
    const std::optional<Clock> clock = column.is_date ? find_clock(comm, table, input) : std::nullopt;
    if (!clock) continue;
    Index moved = 0;
    double farthest = 0;
    for (double& stamp : table.inputs.col(input)) {
      const double tick = clock->tick(stamp);
      moved += tick != stamp ? 1 : 0;
      farthest = std::max(farthest, std::abs(tick - std::exchange(stamp, tick)));
    }
    for (Dimension& dimension : table.schema.grid) {
      if (dimension.column.name != column.name) continue;
      for (double& stamp : dimension.coordinates) stamp = clock->tick(stamp);
      // A gridded output keeps the file's own stamps, so that it lines up with that file.
      dimension.attributes.put("decoded_ends",
                               std::vector{dimension.coordinates.front(), dimension.coordinates.back()});
    }
    moved = comm.sum(moved);
    log.note(fmt::format("{} stamps of '{}' are up to {:.3g} s off its steps of {} s, and are moved on to them", moved,
                         column.name, comm.max(farthest), clock->step));
  }
}

}  // namespace ggpcm::io
