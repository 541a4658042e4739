#pragma once

#include <string>
#include <vector>

#include "io/files/variable.hpp"

namespace ggpcm::io {

/// Applies the CF conventions (fill values, packing, times, character arrays) and MATLAB's, so that each variable
/// reads as what it means. Marks bounds, masks, flags and auxiliary coordinates as auxiliary.
void apply_conventions(std::vector<Variable>& variables, const std::string& path);

/// If the values are evenly spaced to within `rounding`, an absolute error, makes them exactly so.
void make_even_within(std::vector<double>& values, double rounding);

}  // namespace ggpcm::io
