#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "ggpcm/data/observations.hpp"

namespace ggpcm {

using SortKey = std::pair<std::uint64_t, std::uint64_t>;

/// Sorts all ranks' rows by their keys, and equal keys by the rows' own numbers. Ranks end with consecutive and roughly
/// equal ranges. Collective.
[[nodiscard]] RowMatrix sort_rows(const Communicator& comm, const RowMatrix& rows,
                                  const std::function<SortKey(const double* row)>& key);

}  // namespace ggpcm
