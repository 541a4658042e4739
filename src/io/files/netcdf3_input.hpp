#pragma once

#include <vector>

#include "io/files/variable.hpp"

namespace ggpcm::io {

/// Whether the file is in one of the classic NetCDF formats, which are not HDF5.
[[nodiscard]] bool is_netcdf3(const File& file);

/// The variables, which keep the file open on this rank. A damaged or truncated file is an InputError.
[[nodiscard]] std::vector<Variable> netcdf3_variables(const File& file);

}  // namespace ggpcm::io
