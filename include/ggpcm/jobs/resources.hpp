// What each rank may take of its node.
#pragma once

#include <string>

#include "ggpcm/parallel/communicator.hpp"

namespace ggpcm {

/// The cores that this rank may run on, divided among the ranks that may run on them too; at least 1. Collective.
[[nodiscard]] int cores_per_rank(const Communicator& comm);

/// The least, over ranks, of a rank's share of its node's memory, within its control group's and its own limits.
/// Collective.
[[nodiscard]] double memory_per_rank(const Communicator& comm);

/// Such as "1.5 GiB".
[[nodiscard]] std::string format_bytes(double bytes);

}  // namespace ggpcm
