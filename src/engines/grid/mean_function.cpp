#include "engines/grid/mean_function.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "engines/grid/block_spectrum.hpp"
#include "engines/grid/local_kriging.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm::grid {
namespace {

constexpr Index kMargin = 8;  // cells by which the central window exceeds the box on every side
constexpr std::size_t kKeptWindows = 3;

template <class Item>
std::vector<Item> pick(const std::vector<Item>& items, const std::vector<Index>& chosen) {
  std::vector<Item> result(chosen.size());
  std::ranges::transform(chosen, result.begin(), [&](Index i) { return items[i]; });
  return result;
}

}  // namespace

MeanFunction::MeanFunction(const Communicator& comm, const Lattice& lattice, const Covariance& covariance,
                           BoxField weights, BoxField means_in_box)
    : comm_(&comm),
      lattice_(&lattice),
      covariance_(&covariance),
      weights_(std::move(weights)),
      means_in_box_(std::move(means_in_box)) {}

RowMatrix MeanFunction::at(const std::vector<Position>& points, Index most_direct_pairs) {
  const GridShape& shape = lattice_->shape;
  const GridShape reach = lattice_->reach(covariance_->terms());
  std::vector<Index> in_box, cells, others;
  for (Index i = 0; i < std::ssize(points); ++i) {
    const Cell cell = cell_below(points[i]);
    bool inside = true, reached = true;
    for (int d = 0; d < lattice_->dimensions(); ++d) {
      inside = inside && Range{0, shape[d]}.contains(cell[d]);
      reached = reached && Range{-reach[d] - 1, shape[d] + reach[d]}.contains(cell[d]);
    }
    if (inside && is_whole(points[i])) {
      in_box.push_back(i);
      cells.push_back(cell_number(cell, shape));
    } else if (reached) {
      others.push_back(i);
    }
  }
  RowMatrix result = RowMatrix::Zero(std::ssize(points), covariance_->outputs());
  result(in_box, Eigen::all) = means_in_box_.fetch(cells);
  if (const Index count = comm_->sum(std::ssize(others)); count > 0) {
    const PhaseTimer timer(comm_->counters(), "grid.means_off_grid");
    const bool few = count <= most_direct_pairs / cell_count(shape);
    result(others, Eigen::all) = few ? sum_directly(pick(points, others)) : through_windows(pick(points, others));
  }
  return result;
}

RowMatrix MeanFunction::sum_directly(const std::vector<Position>& points) const {
  const GridShape& shape = lattice_->shape;
  const int outputs = covariance_->outputs();
  const std::vector<Position> all = comm_->all_gather<Position>(points);
  RowMatrix sums = RowMatrix::Zero(std::ssize(all), outputs);
  for (Index point = 0; point < sums.rows(); ++point) {
    LagGrid lags(shape.size());
    for (Index d = std::ssize(shape) - 1, stride = 1; d >= 0; stride *= shape[d--]) {
      const Range own = d == 0 ? weights_.rows() : Range{0, shape[d]};
      for (Index i = own.begin; i < own.end; ++i) {
        lags[d].push_back({all[point][d] - static_cast<double>(i), (i - own.begin) * stride});
      }
    }
    const auto add = [&](const std::vector<Index>& cells, const Matrix& values) {
      for (int pair = 0; pair < values.cols(); ++pair) {
        for (Index lag = 0; lag < values.rows(); ++lag) {
          sums(point, pair / outputs) += values(lag, pair) * weights_.values()(cells[lag], pair % outputs);
        }
      }
    };
    for_each_value_batch(covariance_->terms(), outputs, *lattice_, lags, add);
  }
  comm_->sum_in_place(elements(sums));
  return sums.middleRows(comm_->offset(std::ssize(points)), std::ssize(points));
}

RowMatrix MeanFunction::through_windows(const std::vector<Position>& points) {
  const int dimensions = lattice_->dimensions();
  const LocalKriging local(*lattice_, *covariance_);
  Cell margin{}, pitch{};
  GridShape shape;
  for (int d = 0; d < dimensions; ++d) {
    margin[d] = std::min(kMargin, lattice_->shape[d]);
    pitch[d] = lattice_->shape[d] + 2 * margin[d];
    shape.push_back(pitch[d] + 2 * local.half_width());
  }
  std::map<Cell, std::vector<Index>> points_of_window;
  for (Index i = 0; i < std::ssize(points); ++i) {
    Cell origin = cell_below(points[i]);
    for (int d = 0; d < dimensions; ++d) origin[d] -= wrap(origin[d] + margin[d], pitch[d]) + local.half_width();
    points_of_window[origin].push_back(i);
  }
  std::vector<Cell> origins;
  origins.reserve(points_of_window.size());
  for (const auto& [origin, own] : points_of_window) origins.push_back(origin);
  origins = comm_->all_gather<Cell>(origins);

  RowMatrix result(points.size(), covariance_->outputs());
  for (const Cell& origin : std::set(origins.begin(), origins.end())) {
    const std::vector<Index>& own = points_of_window[origin];
    std::vector<Position> within = pick(points, own);
    for (Position& point : within) {
      for (int d = 0; d < dimensions; ++d) point[d] -= static_cast<double>(origin[d]);
    }
    result(own, Eigen::all) = local.interpolate(*comm_, window(origin, shape), within);
  }
  return result;
}

const BoxField& MeanFunction::window(const Cell& origin, const GridShape& shape) {
  if (const auto kept = windows_.find(origin); kept != windows_.end()) return kept->second;
  if (windows_.size() == kKeptWindows) windows_.clear();
  GridShape torus = shape;
  Cell lowest{};
  for (int d = 0; d < lattice_->dimensions(); ++d) {
    lowest[d] = 1 - lattice_->shape[d];
    torus[d] = fast_transform_size(shape[d] - lowest[d]);
  }
  const GridTransform transform(*comm_, torus, covariance_->outputs());
  BlockSpectrum blocks(transform);
  blocks.load_shifted(covariance_->terms(), *lattice_, lowest, origin);
  Vector field = transform.make_field();
  weights_.route_to(transform).add(weights_.values().data(), field.data());
  blocks.apply(field);
  return windows_.emplace(origin, BoxField::crop(*comm_, shape, transform, field)).first->second;
}

}  // namespace ggpcm::grid
