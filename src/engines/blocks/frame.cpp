#include "engines/blocks/frame.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>

namespace ggpcm {
namespace {

constexpr double kMostCellsPerValue = 2;
constexpr double kMostStations = 16384;  // every rank holds them all

/// The step of which all coordinates on an axis are whole multiples from the lowest, or 0. Collective.
double regular_step(const Communicator& comm, const Observations& data, const Layout& layout, int axis) {
  constexpr int kFirstGaps = 4;
  constexpr double kSame = 1e-11, kOffStep = 1e-6;
  const auto coordinates = data.records.col(axis);
  const double extent = layout.upper[axis] - layout.lower[axis];
  double gap = HUGE_VAL, last = layout.lower[axis];
  for (int k = 0; k < kFirstGaps && last < layout.upper[axis] - kSame; ++k) {
    double next = HUGE_VAL;
    for (const double x : coordinates) next = x > last + kSame ? std::min(next, x) : next;
    next = comm.min(next);
    gap = std::min(gap, next - std::exchange(last, next));
    if (extent / gap > kMostCellsPerValue * static_cast<double>(layout.values)) return 0;
  }
  if (std::isinf(gap)) return 0;
  const double step = extent / std::round(extent / gap);
  const bool off = std::ranges::any_of(coordinates, [&](double x) {
    const double steps = (x - layout.lower[axis]) / step;
    return std::abs(steps - std::rint(steps)) > kOffStep;
  });
  return comm.any(off) ? 0 : step;
}

/// Splits them across their widest axis at a power of two, and so on.
void order_stations(std::span<Place> stations, const Vector& spacing) {
  if (stations.size() < 2) return;
  int widest = 0;
  double width = 0;
  for (int a = 0; a < spacing.size(); ++a) {
    const auto [low, high] = std::ranges::minmax(stations, {}, [a](const Place& x) { return x[a]; });
    if (const double own = (high[a] - low[a]) / spacing[a]; own > 1.0001 * width) widest = a, width = own;
  }
  std::ranges::sort(stations, {}, [widest](const Place& x) { return std::pair(x[widest], x); });
  const std::size_t half = std::bit_floor(stations.size() - 1);
  order_stations(stations.first(half), spacing);
  order_stations(stations.subspan(half), spacing);
}

}  // namespace

Frame::Frame(const Layout& layout, const Place& steps) : axes_(layout.axes), steps_(steps) {
  cells_.fill(1);
  for (int a = 0; a < axes_; ++a) {
    lower_[a] = layout.lower[a];
    if (steps[a] > 0) cells_[1 + a] += std::lround((layout.upper[a] - layout.lower[a]) / steps[a]);
  }
}

std::optional<Frame> Frame::find(const Communicator& comm, const Observations& data, const Layout& layout) {
  double most_cells = kMostCellsPerValue * static_cast<double>(layout.values) / layout.outputs / layout.replicates;
  std::optional<Frame> best;
  const auto consider = [&](const Place& steps) {
    Frame frame(layout, steps);
    const double repeats = std::reduce(frame.cells_.begin(), frame.cells_.end(), 1.0, std::multiplies<double>());
    if (!frame.gather_stations(comm, data, layout, std::min(kMostStations, most_cells / repeats))) return;
    most_cells = static_cast<double>(frame.size()) - 1;
    best = std::move(frame);
  };
  if (layout.on_lattice()) {
    Place steps{};
    std::ranges::copy(layout.step, steps.begin());
    consider(steps);
    if (best) return best;
  }
  for (int a = 0; a < layout.axes; ++a) {
    Place steps{};
    steps[a] = regular_step(comm, data, layout, a);
    if (steps[a] > 0) consider(steps);
  }
  if (!best && layout.replicates > 1) consider({});
  return best;
}

bool Frame::gather_stations(const Communicator& comm, const Observations& data, const Layout& layout, double most) {
  const auto too_many = [&] { return static_cast<double>(number_of_station_.size()) > most; };
  const auto list = [&] {
    stations_.clear();
    for (const auto& entry : number_of_station_) stations_.push_back(entry.first);
  };
  for (Index i = 0; i < data.size() && !too_many(); ++i) number_of_station_.try_emplace(station_of(data.x(i)));
  if (comm.any(too_many())) return false;
  list();
  for (const Place& station : comm.all_gather<Place>(stations_)) number_of_station_.try_emplace(station);
  if (too_many() || number_of_station_.empty()) return false;
  list();
  order_stations(stations_, layout.spacing);
  cells_[0] = std::ssize(stations_);
  for (Index number = 0; number < cells_[0]; ++number) number_of_station_[stations_[number]] = number;
  return true;
}

Index Frame::size() const { return std::reduce(cells_.begin(), cells_.end(), Index{1}, std::multiplies()); }

Place Frame::station_of(const double* x) const {
  Place station = lower_;
  for (int a = 0; a < axes_; ++a) station[a] = steps_[a] > 0 ? lower_[a] : x[a];
  return station;
}

Place Frame::point(const FrameCell& cell) const {
  Place x = stations_[cell[0]];
  for (int a = 0; a < axes_; ++a) x[a] += static_cast<double>(cell[1 + a]) * steps_[a];
  return x;
}

FrameCell Frame::cell_of(const double* x) const {
  FrameCell cell{number_of_station_.at(station_of(x))};
  for (int a = 0; a < axes_; ++a) cell[1 + a] = steps_[a] > 0 ? std::lrint((x[a] - lower_[a]) / steps_[a]) : 0;
  return cell;
}

Index Frame::number(const FrameCell& cell, Index replicate) const {
  for (int d = axes_; d >= 0; --d) {
    if (cell[d] < 0 || cell[d] >= cells_[d]) return -1;
    replicate = replicate * cells_[d] + cell[d];
  }
  return replicate;
}

}  // namespace ggpcm
