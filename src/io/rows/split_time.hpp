// Times that a table splits over several columns, as in --inputs date+time or --inputs year+month+day.
#pragma once

#include "io/rows/column_source.hpp"

namespace ggpcm::io {

/// The names that '+' joins; just `name` if there is none.
[[nodiscard]] std::vector<std::string> time_parts(const std::string& name);

/// Whether a column's name speaks of a date or a time.
[[nodiscard]] bool names_a_time(const std::string& name);

/// Adds a column of dates for each of the request's inputs that joins columns of the source. Collective.
[[nodiscard]] std::unique_ptr<ColumnSource> join_time_parts(const Communicator& comm,
                                                            std::unique_ptr<ColumnSource> source,
                                                            const DataSource& request);

}  // namespace ggpcm::io
