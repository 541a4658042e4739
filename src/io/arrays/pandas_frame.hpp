#pragma once

#include <string>
#include <vector>

#include "io/files/hdf5_input.hpp"

namespace ggpcm::io {

/// The index and columns of a DataFrame or Series that pandas stored in the group, in its fixed or its table format.
/// `group` ends in '/'.
[[nodiscard]] std::vector<Variable> pandas_variables(const Hdf5Input& file, const std::string& path,
                                                     const std::string& group);

}  // namespace ggpcm::io
