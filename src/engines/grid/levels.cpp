#include "engines/grid/levels.hpp"

#include <algorithm>
#include <bit>

namespace ggpcm::grid {
namespace {

/// By the number of dimensions, so that a search covers several hundred cells.
constexpr std::array<Index, kMaxAxes + 1> kSearchRadius = {0, 128, 12, 5, 3};

/// The lag of one stride along each dimension, under the metric.
Matrix metric_in_strides(const Lattice& lattice, const Covariance& covariance, const Cell& stride) {
  Vector spacing(lattice.dimensions());
  for (int d = 0; d < spacing.size(); ++d) spacing[lattice.axis[d]] = lattice.step[d] * static_cast<double>(stride[d]);
  const Matrix metric = covariance.metric(spacing);
  Matrix result(metric.rows(), metric.cols());
  for (int d = 0; d < spacing.size(); ++d) result.col(d) = metric.col(lattice.axis[d]) * spacing[lattice.axis[d]];
  return result;
}

std::vector<Cell> nearest_first(const Lattice& lattice, const Level& level, const Matrix& metric) {
  GridShape box;
  for (int d = 0; d < lattice.dimensions(); ++d) {
    const Index width = 2 * level.radius[d] + 1;
    box.push_back(lattice.period[d] > 0 ? std::min(width, level.count[d]) : width);  // no cell twice
  }
  std::vector<std::pair<float, Cell>> sorted;
  for (Index number = 0; number < cell_count(box); ++number) {
    Cell offset = cell_at(number, box);
    Vector lag = Vector::Zero(metric.rows());
    for (int d = 0; d < lattice.dimensions(); ++d) {
      offset[d] -= box[d] / 2;
      lag += metric.col(d) * static_cast<double>(offset[d]);
    }
    if (offset != Cell{}) sorted.emplace_back(lag.norm(), offset);
  }
  std::ranges::sort(sorted);
  std::vector<Cell> offsets(sorted.size());
  std::ranges::transform(sorted, offsets.begin(), [](const auto& entry) { return entry.second; });
  return offsets;
}

}  // namespace

Levels::Levels(const Lattice& lattice, const Covariance& covariance) : halved_after_(lattice.dimensions()) {
  const Index radius = kSearchRadius[std::ranges::count_if(lattice.shape, [](Index size) { return size > 1; })];
  for (Cell stride{1, 1, 1, 1};;) {
    Level& level = levels_.emplace_back(Level{stride, {}, {}, {}});
    const Matrix metric = metric_in_strides(lattice, covariance, stride);
    int densest = -1;
    for (int d = 0; d < lattice.dimensions(); ++d) {
      level.count[d] = (lattice.shape[d] + stride[d] - 1) / stride[d];
      level.radius[d] = std::min(radius, level.count[d] - 1);
      if (level.count[d] > 1 && (densest < 0 || metric.col(d).norm() < metric.col(densest).norm())) densest = d;
    }
    level.offsets = nearest_first(lattice, level, metric);
    halos_.push_back(std::max(halos_.empty() ? 0 : halos_.back(), level.radius[0] * stride[0]));
    if (densest < 0) break;
    halved_after_[densest].push_back(size() - 1);
    stride[densest] *= 2;
  }
}

int Levels::level_of(const Cell& cell) const {
  int level = size() - 1;
  for (std::size_t d = 0; d < halved_after_.size(); ++d) {
    if (cell[d] != 0) level = std::min(level, halved_after_[d][std::countr_zero(static_cast<std::uint64_t>(cell[d]))]);
  }
  return level;
}

}  // namespace ggpcm::grid
