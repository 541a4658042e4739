// Which variables a NetCDF-4 group can see (CF section 2.7).
#pragma once

#include "io/files/hdf5_input.hpp"

namespace ggpcm::io {

/// Whether the dataset stands for a dimension that has no variable.
[[nodiscard]] bool is_bare_dimension(const Variable& variable);

/// Adds the coordinates of the variables' dimensions, and the variables that their attributes name, from wherever else
/// in the file they are. `group` ends in '/'. `first_rules` is DataSource's.
void add_variables_in_scope(const Hdf5Input& file, const std::string& group, std::vector<Variable>& variables,
                            bool first_rules);

/// NetCDF-4 stores only the records that were written, so the variables of an unlimited dimension differ in length.
void pad_short_records(std::vector<Variable>& variables);

}  // namespace ggpcm::io
