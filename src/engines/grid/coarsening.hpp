#pragma once

#include "engines/grid/box_field.hpp"

namespace ggpcm::grid {

/// Per dimension, a stride at which the terms are still smooth enough to interpolate. It is 1 where the lattice wraps.
[[nodiscard]] GridShape smooth_strides(const Lattice& lattice, const Terms& terms, int outputs);

/// The lattice with those strides, and enough cells beyond either end to interpolate from.
[[nodiscard]] Lattice coarsen(const Lattice& lattice, const GridShape& strides);

/// Adds to `fine` a field on the coarsened lattice, interpolated by polynomials along each dimension. Collective.
void add_refined(const BoxField& coarse, const GridShape& strides, BoxField& fine);

}  // namespace ggpcm::grid
