#pragma once

#include <cstdint>

#include "ggpcm/data/observations.hpp"
#include "ggpcm/data/record.hpp"

namespace ggpcm {

/// Where the data lie, in working units: all that kernels and the choice of engine know of them.
struct Layout {
  int axes = 1;
  int outputs = 1;
  int covariates = 0;
  int replicates = 1;
  Index values = 0;     ///< on all ranks together
  Vector counts;        ///< values of each output
  Vector lower, upper;  ///< bounding box
  /// Per axis, the median and the lowest decile of the distance to the nearest point that differs on that axis.
  Vector spacing, finest;
  Vector step;          ///< if every point is at lower + (whole numbers) * step, that step; otherwise empty
  Vector period;        ///< per axis, the length after which it repeats (a global longitude), or 0
  bool sphere = false;  ///< the first three axes are Cartesian coordinates of points on a sphere

  [[nodiscard]] bool on_lattice() const { return step.size() > 0; }
  /// upper - lower, or 1 on an axis where all points coincide.
  [[nodiscard]] double extent(int axis) const { return upper[axis] > lower[axis] ? upper[axis] - lower[axis] : 1.0; }
  /// Lattice points on an axis. Needs on_lattice().
  [[nodiscard]] Index cells(int axis) const;
  /// Moves the rows' leading coordinates that are within rounding of the lattice on to it, so that equal lags are
  /// equal numbers. Returns whether all rows now lie on the lattice, continued without end.
  bool snap(RowMatrix& rows) const;

  [[nodiscard]] Record to_record() const;
  [[nodiscard]] static Layout from_record(const Record& record);
};

/// Measures the layout, with period 0; snap the observations to it afterwards. The result depends on neither the order
/// of the values nor their division among ranks. Collective.
[[nodiscard]] Layout measure_layout(const Communicator& comm, const Observations& data, bool sphere = false);

/// A hash of a point that rounding errors in its working coordinates do not change.
[[nodiscard]] std::uint64_t point_hash(const double* x, int axes, int replicate);

}  // namespace ggpcm
