#pragma once

#include <optional>
#include <string>

#include "ggpcm/data/record.hpp"
#include "ggpcm/data/table.hpp"
#include "ggpcm/parallel/communicator.hpp"

namespace ggpcm {

/// Writes a record, and a distributed table if one is given, as HDF5: under a temporary name, synced, then renamed, so
/// that a crash or a full disk leaves any earlier file whole. Collective.
void write_record_file(const Communicator& comm, const std::string& path, const Record& record,
                       const Table* table = nullptr);

/// The record, on every rank. Throws InputError if write_record_file did not make the file. Collective.
[[nodiscard]] Record read_record_file(const Communicator& comm, const std::string& path);

/// This rank's share of the table in the file, if it has one. Collective.
[[nodiscard]] std::optional<Table> read_embedded_table(const Communicator& comm, const std::string& path);

/// Whether the file exists and write_record_file made it. Collective.
[[nodiscard]] bool is_record_file(const Communicator& comm, const std::string& path);

}  // namespace ggpcm
