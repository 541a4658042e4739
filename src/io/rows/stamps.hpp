#pragma once

#include "ggpcm/io/table_reader.hpp"

namespace ggpcm::io {

/// Where all the stamps of an input of dates lie near the ticks of a clock, such as whole hours, and hardly any two of
/// one series lie near the same tick, moves them on to the ticks, with a note. Collective.
void align_stamps(const Communicator& comm, Log& log, Table& table);

}  // namespace ggpcm::io
