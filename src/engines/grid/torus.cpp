#include "engines/grid/torus.hpp"

#include <numeric>

namespace ggpcm::grid {

void Frequencies::gather(const Vector& field, const View<ComplexLane>& to, Index column) const {
  for (int lane = 0; lane < kLanes; ++lane) {
    const Complex* values = GridTransform::spectrum(field) + held[lane] * to.rows;
    for (Index i = 0; i < to.rows; ++i) to(i, column).set(lane, {values[i].real(), sign[lane] * values[i].imag()});
  }
}

void Frequencies::scatter(const LaneView& from, Index column, Vector& field) const {
  for (int lane = 0; lane < count; ++lane) {
    Complex* values = GridTransform::spectrum(field) + held[lane] * from.rows;
    for (Index i = 0; i < from.rows; ++i) values[i] = {from(i, column).re[lane], sign[lane] * from(i, column).im[lane]};
  }
}

GridShape Torus::shape_for(const Lattice& box) {
  constexpr Index kLeastPadding = 16;
  GridShape shape = box.shape;
  for (int d = 0; d < box.dimensions(); ++d) {
    if (box.period[d] > 0 || shape[d] == 1) continue;
    shape[d] = fast_transform_size(shape[d] + std::max(shape[d] / 4, std::min(2 * shape[d], kLeastPadding)));
  }
  return shape;
}

Torus::Torus(const Communicator& comm, Lattice box, int outputs)
    : box_(std::move(box)), transform_(comm, shape_for(box_), outputs) {
  std::array<Index, kLanes> held{};
  batches_.reserve(transform_.frequencies() / kLanes + 1);
  for (Index first = 0; first < transform_.frequencies(); first += kLanes) {
    std::iota(held.begin(), held.end(), first);
    batches_.push_back(batch_of(std::span(held).first(std::min<Index>(kLanes, transform_.frequencies() - first))));
  }
}

Frequencies Torus::batch_of(std::span<const Index> held) const {
  Frequencies batch{.count = static_cast<int>(held.size())};
  for (int lane = 0; lane < kLanes; ++lane) {
    batch.held[lane] = held[lane < batch.count ? lane : 0];
    const Index number = transform_.number_of(batch.held[lane]);
    Cell cell = cell_at(number, shape());
    for (int d = 0; d < box_.dimensions(); ++d) cell[d] = wrap(-cell[d], shape()[d]);
    const Index opposite = cell_number(cell, shape());
    batch.number[lane] = std::min(number, opposite);
    batch.sign[lane] = opposite < number ? -1 : 1;
    batch.real[lane] = opposite == number ? 1 : 0;
    batch.multiplicity[lane] = lane < batch.count ? transform_.multiplicity(batch.held[lane]) : 0;
    cell = cell_at(batch.number[lane], shape());
    for (int d = 0; d < box_.dimensions(); ++d) {
      const Index size = shape()[d], signed_index = 2 * cell[d] > size ? cell[d] - size : cell[d];
      batch.cycles[d][lane] = static_cast<double>(signed_index) / static_cast<double>(size);
    }
  }
  return batch;
}

void Torus::forward(Vector& field) const {
  transform_.forward(field);
  field *= 1 / std::sqrt(cells());
}

void Torus::backward(Vector& field) const {
  transform_.backward(field);
  field *= 1 / std::sqrt(cells());
}

}  // namespace ggpcm::grid
