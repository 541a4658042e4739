#pragma once

#include "ggpcm/kernels/kernel.hpp"
#include "options.hpp"

namespace ggpcm::command {

/// The kernel's options that are matrices. A matrix is a list of rows, with spaces between a row's entries.
void add_matrix_options(Options& options, KernelSettings& kernel);

}  // namespace ggpcm::command
