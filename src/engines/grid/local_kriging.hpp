#pragma once

#include "engines/grid/box_field.hpp"

namespace ggpcm::grid {

/// E[f(t) | f in the cells around t]. Those cells always form the same cube, so one factorisation serves every point.
class LocalKriging {
 public:
  /// The arguments must outlive it.
  LocalKriging(const Lattice& lattice, const Covariance& covariance);

  /// The cube has this many cells on either side of a point.
  [[nodiscard]] Index half_width() const { return half_width_; }
  /// points x outputs. The points' cubes must lie within the field. Collective.
  [[nodiscard]] RowMatrix interpolate(const Communicator& comm, const BoxField& field,
                                      const std::vector<Position>& points) const;

 private:
  /// cov(the cube's values, the outputs at each point), with points in steps from the cube's corner.
  [[nodiscard]] Matrix covariances(const std::vector<Position>& points) const;
  [[nodiscard]] RowMatrix interpolate_between(const BoxField& field, std::span<const Position> points) const;

  const Lattice& lattice_;
  const Covariance& covariance_;
  Index half_width_;
  GridShape cube_;
  Matrix factor_;
};

}  // namespace ggpcm::grid
