#pragma once

#include "io/files/variable.hpp"

namespace ggpcm::io {

/// Makes the variable's numbers NaN where CF marks them as missing (section 2.5.1), and unpacks the rest (section 8.1).
/// `first_rules` is DataSource's.
void unpack_values(Variable& variable, bool first_rules);

}  // namespace ggpcm::io
