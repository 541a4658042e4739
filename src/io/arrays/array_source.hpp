#pragma once

#include <memory>

#include "io/arrays/array_group.hpp"
#include "io/rows/column_source.hpp"

namespace ggpcm::io {

/// The arrays as columns, with one row for each cell of the dimensions that the inputs and the replicate span. Fills in
/// the request's default inputs, and takes out of it what it has applied: selections along a dimension, and an
/// --output-dim that is a dimension of its own.
[[nodiscard]] std::unique_ptr<ColumnSource> columns_of_arrays(ArrayGroup group, DataSource& request, Log& log);

}  // namespace ggpcm::io
