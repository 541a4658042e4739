#pragma once

#include <span>

#include "engines/grid/box_field.hpp"
#include "ggpcm/data/trend.hpp"

namespace ggpcm::grid {

/// Where a value was observed.
struct Value {
  Index cell;
  int output;
  int replicate;
  double known_noise;
};

/// The observations as a BoxField shares them out, in order of replicate, cell and output. Everything is collective
/// but of_replicate.
class GridData {
 public:
  /// The arguments must outlive it.
  GridData(const Communicator& comm, const Observations& data, const Lattice& lattice);

  /// This rank's values of a replicate.
  [[nodiscard]] std::span<const Value> of_replicate(int replicate) const;
  /// Their y - trend.
  [[nodiscard]] Vector residuals(int replicate, const Trend& trend) const;

 private:
  const Communicator& comm_;
  const Observations& data_;
  std::vector<Value> values_;
  std::vector<Route::Address> sources_;  // of each value, in data_
};

}  // namespace ggpcm::grid
