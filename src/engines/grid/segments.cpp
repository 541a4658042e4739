#include "engines/grid/segments.hpp"

#include <algorithm>

#include "engines/grid/route.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm::grid {
namespace {

Index divide_up(Index total, Index parts) { return (total + parts - 1) / parts; }

}  // namespace

Index half_lag_count(const GridShape& tile) {
  Index count = tile[0];
  for (std::size_t d = 1; d < tile.size(); ++d) count *= 2 * tile[d] - 1;
  return count;
}

GridShape tile_shape(const GridShape& box, int outputs, Index most_lags) {
  // With many outputs the N^2 values of a lag outweigh its exponentials.
  const Index limit = std::max(std::min<Index>(most_lags, 1024), most_lags / std::max(1, outputs * outputs / 8));
  GridShape tile = box;
  while (half_lag_count(tile) > limit) {
    const Index d = std::ranges::max_element(tile) - tile.begin();
    if (tile[d] <= 3) break;
    tile[d] = divide_up(box[d], divide_up(box[d], tile[d] - 1));
  }
  return tile;
}

Segments::Segments(const Observations& data, const Lattice& lattice, const GridTransform& transform)
    : data_(data),
      transform_(transform),
      counts_(Vector::Zero(data.outputs)),
      mean_known_noise_(Vector::Zero(data.outputs)) {
  const GridShape& tile = transform.shape();
  GridShape tiles = lattice.shape;
  for (int d = 0; d < lattice.dimensions(); ++d) tiles[d] = divide_up(tiles[d], tile[d]);
  members_.reserve(data.size());
  for (Index row = 0; row < data.size(); ++row) {
    Cell cell = lattice.cell(data.x(row)), which{};
    for (int d = 0; d < lattice.dimensions(); ++d) {
      which[d] = cell[d] / tile[d];
      cell[d] %= tile[d];
    }
    members_.push_back({data.replicate(row) * cell_count(tiles) + cell_number(which, tiles),
                        cell_number(cell, tile) * data.outputs + data.output(row), row});
    ++counts_[data.output(row)];
    mean_known_noise_[data.output(row)] += data.known_noise(row);
  }
  std::ranges::stable_sort(members_, {}, &Member::segment);
  for (const Member& member : members_) {
    if (segments_.empty() || segments_.back() != member.segment) segments_.push_back(member.segment);
  }
  const Communicator& comm = transform.comm();
  segments_ = comm.all_gather<Index>(segments_);
  std::ranges::sort(segments_);
  segments_.erase(std::unique(segments_.begin(), segments_.end()), segments_.end());
  comm.sum_in_place(elements(counts_));
  comm.sum_in_place(elements(mean_known_noise_));
  mean_known_noise_.array() /= counts_.array().max(1);
  scales_ = counts_.cwiseMax(1).cwiseSqrt().cwiseInverse();
  add_to_counter("grid.values", static_cast<double>(data.size()));
}

std::span<const Segments::Member> Segments::members(Index segment) const {
  const auto found = std::ranges::equal_range(members_, segment, {}, &Member::segment);
  return {found.begin(), found.end()};
}

Matrix Segments::overlaps(const std::vector<Cell>& lags) const {
  const PhaseTimer timer("grid.statistics");
  const int outputs = data_.outputs;
  GridShape shape = transform_.shape();
  for (Index& size : shape) size = fast_transform_size(2 * size - 1);
  const GridTransform padded(transform_.comm(), shape, outputs);
  std::vector<Vector> products(outputs, padded.make_field());
  Vector mask = padded.make_field();
  for (const Index segment : segments_) {
    const std::span own = members(segment);
    std::vector<double> amounts;
    for (const Member& member : own) amounts.push_back(scales_[member.entry % outputs]);
    mask.setZero();
    Route::to_entries(padded, std::ssize(own), [&](Index i) {
      return cell_number(cell_at(own[i].entry / outputs, transform_.shape()), shape) * outputs + own[i].entry % outputs;
    }).add(amounts.data(), mask.data());
    padded.forward(mask);
    const Complex* g = GridTransform::spectrum(mask);
    for (int k = 0; k < outputs; ++k) {
      Complex* sum = GridTransform::spectrum(products[k]);
      for (Index first = 0; first < padded.frequencies() * outputs; first += outputs) {
        for (int i = 0; i < outputs; ++i) sum[first + i] += g[first + i] * std::conj(g[first + k]);
      }
    }
  }

  Route route = Route::to_cells(padded, std::ssize(lags), [&](Index i) {
    Cell cell{};
    for (std::size_t d = 0; d < shape.size(); ++d) cell[d] = wrap(lags[i][d], shape[d]);
    return cell_number(cell, shape);
  });
  Matrix result(lags.size(), outputs * outputs);
  RowMatrix column(lags.size(), outputs);
  for (int k = 0; k < outputs; ++k) {
    padded.backward(products[k]);
    route.read(products[k].data(), column.data());
    for (int i = 0; i < outputs; ++i) result.col(i * outputs + k) = column.col(i) / cell_count(shape);
  }
  return result;
}

std::vector<LaneMatrix> Segments::amplitudes(const TrendBasis& basis) const {
  const PhaseTimer timer("grid.statistics");
  const int outputs = data_.outputs;
  std::vector<LaneMatrix> result(divide_up(transform_.frequencies(), kLanes),
                                 LaneMatrix((1 + basis.size()) * outputs, std::ssize(segments_)));
  Vector field = transform_.make_field();
  for (Index s = 0; s < std::ssize(segments_); ++s) {
    const std::span own = members(segments_[s]);
    Route route = Route::to_entries(transform_, std::ssize(own), [&](Index i) { return own[i].entry; });
    std::vector<double> amounts(own.size());
    for (int k = 0; k <= basis.size(); ++k) {
      std::ranges::transform(own, amounts.begin(), [&](const Member& member) {
        const Index row = member.row;
        return scales_[data_.output(row)] *
               (k == 0 ? data_.y(row) : basis.regressor(k - 1, data_.x(row), data_.covariate_values(row)));
      });
      field.setZero();
      route.add(amounts.data(), field.data());
      transform_.forward(field);
      const Complex* next = GridTransform::spectrum(field);
      for (Index f = 0; f < transform_.frequencies(); ++f) {
        for (int i = 0; i < outputs; ++i) result[f / kLanes](k * outputs + i, s).set(f % kLanes, *next++);
      }
    }
  }
  for (LaneMatrix& batch : result) {
    if (batch.columns() > batch.rows()) batch = square_root_of_outer_product(std::move(batch));
  }
  return result;
}

}  // namespace ggpcm::grid
