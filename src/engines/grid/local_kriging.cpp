#include "engines/grid/local_kriging.hpp"

#include <cmath>
#include <map>

#include "ggpcm/linalg/factor.hpp"

namespace ggpcm::grid {
namespace {

constexpr std::array<Index, kMaxAxes> kHalfWidths = {12, 5, 3, 2};  // by the number of dimensions
constexpr double kLargestCube = 1500;                               // values
constexpr Index kBatchValues = 1 << 21;

}  // namespace

LocalKriging::LocalKriging(const Lattice& lattice, const Covariance& covariance)
    : lattice_(lattice), covariance_(covariance), half_width_(kHalfWidths[lattice.dimensions() - 1]) {
  while (half_width_ > 2 && std::pow(2 * half_width_, lattice.dimensions()) * covariance.outputs() > kLargestCube) {
    --half_width_;
  }
  cube_.assign(lattice.dimensions(), 2 * half_width_);
  std::vector<Position> cells(cell_count(cube_));
  for (Index i = 0; i < std::ssize(cells); ++i) std::ranges::copy(cell_at(i, cube_), cells[i].begin());
  const Matrix matrix = covariances(cells);
  for (const double jitter : kJitters) {
    factor_ = matrix;
    factor_.diagonal() *= 1 + std::max(jitter, 1e-12);  // a smooth field without noise is all but singular
    if (ggpcm::cholesky_in_place(factor_)) return;
  }
  throw NumericalError("the covariance of neighbouring cells is not positive definite");
}

Matrix LocalKriging::covariances(const std::vector<Position>& points) const {
  const int outputs = covariance_.outputs();
  Matrix result = Matrix::Zero(cell_count(cube_) * outputs, std::ssize(points) * outputs);
  LagGrid lags(cube_.size());
  for (Index point = 0; point < std::ssize(points); ++point) {
    for (Index d = std::ssize(cube_) - 1, stride = outputs; d >= 0; stride *= cube_[d--]) {
      lags[d].clear();
      for (Index i = 0; i < cube_[d]; ++i) lags[d].push_back({static_cast<double>(i) - points[point][d], i * stride});
    }
    const auto add = [&](const std::vector<Index>& rows, const Matrix& values) {
      for (int pair = 0; pair < values.cols(); ++pair) {
        double* column = &result(pair / outputs, point * outputs + pair % outputs);
        for (Index lag = 0; lag < values.rows(); ++lag) column[rows[lag]] += values(lag, pair);
      }
    };
    for_each_value_batch(covariance_.terms(), outputs, lattice_, lags, add);
  }
  return result;
}

RowMatrix LocalKriging::interpolate(const Communicator& comm, const BoxField& field,
                                    const std::vector<Position>& points) const {
  std::vector<Index> whole, cells, others;
  std::vector<Position> between;
  for (Index i = 0; i < std::ssize(points); ++i) {
    if (is_whole(points[i])) {
      whole.push_back(i);
      cells.push_back(cell_number(cell_below(points[i]), field.shape()));
    } else {
      others.push_back(i);
      between.push_back(points[i]);
    }
  }
  RowMatrix result(points.size(), covariance_.outputs());
  result(whole, Eigen::all) = field.fetch(cells);
  const Index batch = std::max<Index>(1, kBatchValues / factor_.rows() / covariance_.outputs());
  for (Index first = 0; comm.any(first < std::ssize(between));) {
    const Index count = std::min(batch, std::ssize(between) - first);
    const RowMatrix part = interpolate_between(field, std::span(between).subspan(first, count));
    for (Index i = 0; i < count; ++i) result.row(others[first++]) = part.row(i);
  }
  return result;
}

RowMatrix LocalKriging::interpolate_between(const BoxField& field, std::span<const Position> points) const {
  const int outputs = covariance_.outputs();
  std::vector<Index> offsets(cell_count(cube_)), cells, kinds;
  for (Index i = 0; i < std::ssize(offsets); ++i) offsets[i] = cell_number(cell_at(i, cube_), field.shape());
  // The points of another regular grid fall at few places within their cubes, and share those places' weights.
  std::map<Position, Index> kind_of_place;
  std::vector<Position> places;
  for (Position place : points) {
    Cell corner = cell_below(place);
    for (int d = 0; d < lattice_.dimensions(); ++d) {
      corner[d] -= half_width_ - 1;
      place[d] = std::round((place[d] - static_cast<double>(corner[d])) * 1e8) / 1e8;
    }
    const auto [entry, is_new] = kind_of_place.try_emplace(place, std::ssize(places));
    if (is_new) places.push_back(place);
    kinds.push_back(entry->second);
    const Index first = cell_number(corner, field.shape());
    for (const Index offset : offsets) cells.push_back(first + offset);
  }
  Matrix weights = covariances(places);
  ggpcm::solve_lower(factor_, weights);
  solve_lower_transposed(factor_, weights);
  const RowMatrix near = field.fetch(cells);
  RowMatrix result(points.size(), outputs);
  for (Index i = 0; i < result.rows(); ++i) {
    const Eigen::Map<const Vector> cube(near.data() + i * weights.rows(), weights.rows());
    for (int k = 0; k < outputs; ++k) result(i, k) = weights.col(kinds[i] * outputs + k).dot(cube);
  }
  return result;
}

}  // namespace ggpcm::grid
