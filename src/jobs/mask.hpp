#pragma once

#include "ggpcm/io/table_reader.hpp"

namespace ggpcm {

/// A gridded variable that is zero or missing where nothing is wanted. It may span only some of the places' inputs,
/// and a place takes the value of the nearest cell. Every rank holds one bit for each cell.
class Mask {
 public:
  /// `file` gives the path, the selection and the steps. Collective.
  Mask(const Communicator& comm, Log& log, const DataSource& file, const std::string& variable, const Schema& places);

  [[nodiscard]] bool keeps(const Table& places, Index row) const;

 private:
  struct Axis {
    int input;
    bool wraps;                                   // a longitude
    std::vector<std::pair<double, Index>> cells;  // coordinate and position, sorted
  };
  std::vector<Axis> axes_;
  std::vector<bool> kept_;
};

}  // namespace ggpcm
