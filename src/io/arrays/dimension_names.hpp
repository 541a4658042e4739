#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "ggpcm/io/table_reader.hpp"
#include "io/files/variable.hpp"

namespace ggpcm::io {

using Names = std::vector<std::string>;

[[nodiscard]] inline bool contains(const Names& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

/// The dimension that the columns of a table share, where the file gives it no name.
inline const std::string kRowDimension = "(row)";

/// Works out from the request how arrays line up where the file does not say. In a table, arrays as long as the inputs
/// become columns, and 2-D arrays are split into "name[0]", "name[1]" and so on. On a grid, a dimension takes the name
/// of the 1-D array that gives its coordinates, or else "dim_0", "dim_1" and so on.
void name_dimensions(std::vector<Variable>& variables, const DataSource& request, Log& log);

/// "name" of "name[3]"; any other text as it is.
[[nodiscard]] std::string array_name(const std::string& column);

/// The variable that sets the grid: the first output asked for, else the candidate with most dimensions; or null.
[[nodiscard]] const Variable* main_variable(const std::vector<Variable>& variables, const DataSource& request);

}  // namespace ggpcm::io
