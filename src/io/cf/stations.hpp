// Files of stations, profiles and tracks: CF's discrete sampling geometries (chapter 9).
#pragma once

#include "ggpcm/io/table_reader.hpp"
#include "io/files/variable.hpp"

namespace ggpcm::io {

/// Repeats what a ragged file says of each station along that station's observations, and fills in the request's
/// default inputs. Throws InputError for a request that would mix the stations into one series.
void arrange_stations(std::vector<Variable>& variables, DataSource& request);

}  // namespace ggpcm::io
