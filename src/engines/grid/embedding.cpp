#include "engines/grid/embedding.hpp"

#include "ggpcm/parallel/profile.hpp"

namespace ggpcm::grid {

GridShape Embedding::torus(const Lattice& lattice, const GridShape& reach) {
  GridShape shape = lattice.shape;
  for (int d = 0; d < lattice.dimensions(); ++d) {
    if (lattice.period[d] == 0) shape[d] = fast_transform_size(shape[d] + std::min(reach[d], shape[d] - 1));
  }
  return shape;
}

Embedding::Embedding(const Communicator& comm, const Lattice& lattice, int outputs, const GridShape& reach)
    : comm_(comm),
      lattice_(lattice),
      transform_(comm, torus(lattice, reach), outputs),
      blocks_(transform_),
      field_(transform_.make_field()),
      // In the middle, most of the box's rows lie nearest to the ranks that hold their values.
      first_cell_((transform_.shape()[0] - lattice.shape[0]) / 2 *
                  (cell_count(transform_.shape()) / transform_.shape()[0])) {}

Route Embedding::route_from(std::span<const Value> values) const {
  return Route::to_entries(transform_, std::ssize(values), [&](Index i) {
    const Index cell = first_cell_ + cell_number(cell_at(values[i].cell, lattice_.shape), transform_.shape());
    return cell * transform_.components() + values[i].output;
  });
}

void Embedding::convolve(Route& route, const Vector& v) {
  comm_.counters().add("grid.cells_convolved", static_cast<double>(transform_.cells().size()));
  field_.setZero();
  route.add(v.data(), field_.data());
  blocks_.apply(field_);
}

Vector Embedding::multiply(Route& route, const Vector& v) {
  const PhaseTimer timer(comm_.counters(), "grid.product");
  convolve(route, v);
  Vector result(v.size());
  route.read(field_.data(), result.data());
  return result;
}

BoxField Embedding::spread(Route& route, const Vector& v) {
  convolve(route, v);
  return BoxField::crop(comm_, lattice_.shape, transform_, field_, first_cell_);
}

}  // namespace ggpcm::grid
