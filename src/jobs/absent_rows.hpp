#pragma once

#include "ggpcm/jobs/model_file.hpp"

namespace ggpcm {

/// The rows that a table would have if none were absent.
struct FullTable {
  std::vector<Dimension> grid;  ///< if they are the cells of a lattice, or else:
  RowMatrix sites;              ///< a row for each station: its trial, inputs and covariates
  int time = 0;                 ///< the input along which each station has a series
  std::vector<double> times;
  std::vector<Index> cells;  ///< where each of this rank's rows goes
};

/// Nothing if the table's points are scattered, or are stations with no absent row. Collective.
[[nodiscard]] std::optional<FullTable> restore_absent_rows(const Communicator& comm, const SavedModel& model,
                                                           const Table& table);

/// A dimension of `count` trials.
[[nodiscard]] Dimension trial_dimension(const std::string& name, std::size_t count);

}  // namespace ggpcm
