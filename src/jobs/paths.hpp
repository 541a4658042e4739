// Questions about files, asked on the root and answered on every rank. All are collective.
#pragma once

#include <string>
#include <vector>

#include "ggpcm/jobs/outputs.hpp"

namespace ggpcm {

/// Whether the file of FILE or FILE:/group exists.
[[nodiscard]] bool file_exists(const Communicator& comm, const std::string& path);
/// The size and time of change of such a file, as text; empty for an empty path.
[[nodiscard]] std::string file_stamp(const Communicator& comm, const std::string& path);
void remove_file(const Communicator& comm, const std::string& path);

/// The FILE of FILE:/group. Not collective.
[[nodiscard]] std::string without_group(const std::string& path);

}  // namespace ggpcm
