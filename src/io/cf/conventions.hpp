#pragma once

#include <array>
#include <string>
#include <vector>

#include "ggpcm/io/table_reader.hpp"
#include "io/files/variable.hpp"

namespace ggpcm::io {

/// Applies the CF conventions (fill values, packing, times, character arrays) and MATLAB's, so that each variable
/// reads as what it means. Marks bounds, cell measures, masks, flags and auxiliary coordinates as auxiliary.
void apply_conventions(std::vector<Variable>& variables, const DataSource& request);

/// The attributes by which a variable names others that describe it.
inline constexpr std::array kReferringAttributes{"bounds",       "climatology",  "coordinates", "ancillary_variables",
                                                 "grid_mapping", "cell_measures"};

/// The names of variables in one of those.
[[nodiscard]] std::vector<std::string> names_referred_to(const Variable& variable, const std::string& attribute);

/// How a variable appears as a column.
[[nodiscard]] Column column_of(const Variable& variable);

/// "group/" of "group/name".
[[nodiscard]] inline std::string group_of(const std::string& name) { return name.substr(0, name.rfind('/') + 1); }

/// If the values are evenly spaced to within `rounding`, an absolute error, makes them exactly so.
void make_even_within(std::vector<double>& values, double rounding);

}  // namespace ggpcm::io
