#include "engines/grid/lattice.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ggpcm::grid {
namespace {

constexpr double kRounding = 1e-6;  // of a step
// Cutting a term off at 1e-8 of its peak would, summed over many lags, rival a small noise variance.
constexpr double kReachMargin = 1.25;
constexpr double kFarthest = 1e12;  // steps; keeps sums of indices from overflowing
constexpr Index kMostImages = 64;   // on either side
constexpr Index kBatchLags = 1024;

std::vector<AxisLag> within_reach(const std::vector<AxisLag>& lags, Index reach, Index period) {
  const Index images = period > 0 ? std::min(reach / period + 2, kMostImages) : 0;
  std::vector<AxisLag> kept;
  for (Index image = -images; image <= images; ++image) {
    for (AxisLag lag : lags) {
      lag.steps += static_cast<double>(image * period);
      if (std::abs(lag.steps) <= static_cast<double>(reach)) kept.push_back(lag);
    }
  }
  return kept;
}

}  // namespace

Index cell_number(const Cell& cell, const GridShape& shape) {
  Index number = 0;
  for (std::size_t d = 0; d < shape.size(); ++d) number = number * shape[d] + cell[d];
  return number;
}

Cell cell_at(Index number, const GridShape& shape) {
  Cell cell{};
  for (Index d = std::ssize(shape) - 1; d > 0; number /= shape[d--]) cell[d] = number % shape[d];
  cell[0] = number;
  return cell;
}

Cell cell_below(const Position& position) {
  Cell cell{};
  std::ranges::transform(position, cell.begin(), [](double steps) { return static_cast<Index>(std::floor(steps)); });
  return cell;
}

bool is_whole(const Position& position) {
  return std::ranges::all_of(position, [](double steps) { return steps == std::floor(steps); });
}

Lattice Lattice::of(const Layout& layout) {
  Lattice lattice{.axis = std::vector<int>(layout.axes), .step = Vector(layout.axes), .origin = Vector(layout.axes)};
  std::iota(lattice.axis.begin(), lattice.axis.end(), 0);
  std::ranges::stable_sort(lattice.axis, std::greater(), [&](int axis) { return layout.cells(axis); });
  for (int d = 0; d < layout.axes; ++d) {
    const int axis = lattice.axis[d];
    lattice.step[d] = layout.step[axis];
    lattice.origin[d] = layout.lower[axis];
    const double period = layout.period.size() > 0 ? layout.period[axis] / layout.step[axis] : 0;
    const bool wraps = period > 1 && std::abs(period - std::round(period)) < 0.01 && layout.cells(axis) > 1;
    lattice.period.push_back(wraps ? std::lround(period) : 0);
    lattice.shape.push_back(wraps ? lattice.period[d] : layout.cells(axis));
  }
  return lattice;
}

Position Lattice::position(const double* x) const {
  Position result{};
  for (int d = 0; d < dimensions(); ++d) {
    double steps = std::clamp((x[axis[d]] - origin[d]) / step[d], -4 * kFarthest, 4 * kFarthest);
    if (std::abs(steps - std::round(steps)) < kRounding) steps = std::round(steps);
    result[d] = period[d] > 0 ? steps - std::floor(steps / period[d]) * period[d] : steps;
  }
  return result;
}

Cell Lattice::cell(const double* x) const {
  Cell result{};
  for (int d = 0; d < dimensions(); ++d) {
    result[d] = std::lround((x[axis[d]] - origin[d]) / step[d]);
    if (period[d] > 0) result[d] = wrap(result[d], period[d]);
  }
  return result;
}

GridShape Lattice::reach(const Terms& terms) const {
  GridShape result(shape.size());
  for (const auto& term : terms) {
    const Vector lags = term->reach();
    for (int d = 0; d < dimensions(); ++d) {
      const double steps = std::min(kFarthest, std::ceil(kReachMargin * lags[axis[d]] / std::abs(step[d])));
      result[d] = std::max(result[d], static_cast<Index>(steps));
    }
  }
  return result;
}

void for_each_lag_batch(const std::shared_ptr<const Term>& term, const Lattice& lattice, const LagGrid& grid,
                        const std::function<void(const LagBatch&)>& visit) {
  const int dimensions = lattice.dimensions();
  const GridShape reach = lattice.reach({term});
  LagGrid kept;
  GridShape counts;
  for (int d = 0; d < dimensions; ++d) {
    kept.push_back(within_reach(grid[d], reach[d], lattice.period[d]));
    counts.push_back(std::ssize(kept[d]));
  }
  const Index total = cell_count(counts);
  LagBatch batch;
  Cell next{};
  for (Index first = 0; first < total; first += kBatchLags) {
    const Index size = std::min(kBatchLags, total - first);
    batch.lags.resize(size, dimensions);
    batch.places.assign(size, 0);
    batch.weights.assign(size, 1);
    for (Index i = 0; i < size; ++i) {
      for (int d = 0; d < dimensions; ++d) {
        const AxisLag& lag = kept[d][next[d]];
        batch.lags(i, lattice.axis[d]) = lag.steps * lattice.step[d];
        batch.places[i] += lag.place;
        batch.weights[i] *= lag.weight;
      }
      for (int d = dimensions - 1; d >= 0 && ++next[d] == counts[d]; --d) next[d] = 0;
    }
    visit(batch);
  }
}

void for_each_value_batch(const Terms& terms, int outputs, const Lattice& lattice, const LagGrid& grid,
                          const std::function<void(const std::vector<Index>&, const Matrix&)>& visit) {
  Matrix values;
  for (const auto& term : terms) {
    for_each_lag_batch(term, lattice, grid, [&](const LagBatch& batch) {
      values.setZero(batch.lags.rows(), outputs * outputs);
      term->add_values(batch.lags, values);
      values.array().colwise() *= Eigen::Map<const Eigen::ArrayXd>(batch.weights.data(), values.rows());
      visit(batch.places, values);
    });
  }
}

}  // namespace ggpcm::grid
