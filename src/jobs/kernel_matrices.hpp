// The kernel settings that are matrices: their change of units, and their place in a model file.
#pragma once

#include "ggpcm/data/scaling.hpp"
#include "ggpcm/kernels/kernel.hpp"

namespace ggpcm {

/// Converts them from the data's units, in place. A system takes the matrices that it lacks from the one before.
void matrices_to_working(KernelSettings& kernel, const Scaling& scaling, const Schema& schema);

/// Entries are named after the command's flags. Of several systems only the first is saved, since they are not fitted.
void save_matrices(const KernelSettings& kernel, Record& record);
void load_matrices(const Record& record, KernelSettings& kernel);

}  // namespace ggpcm
