// Questions about files, asked on the root and answered on every rank. All are collective.
#pragma once

#include <string>
#include <vector>

#include "ggpcm/parallel/communicator.hpp"

namespace ggpcm {

/// Whether the file of FILE or FILE:/group exists.
[[nodiscard]] bool file_exists(const Communicator& comm, const std::string& path);
/// The size and time of change of such a file, as text; empty for an empty path.
[[nodiscard]] std::string file_stamp(const Communicator& comm, const std::string& path);
void remove_file(const Communicator& comm, const std::string& path);

/// Throws InputError, before any work is spent, if `output` is empty, cannot be written or is one of `inputs`.
void check_output(const Communicator& comm, const std::string& output, const std::vector<std::string>& inputs);

}  // namespace ggpcm
