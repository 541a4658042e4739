#pragma once

#include <map>

#include "engines/grid/route.hpp"
#include "engines/grid/torus_matrix.hpp"

namespace ggpcm::grid {

/// Quadratic splines on ever coarser grids of a torus, and how a precision Q weighs them. Each level halves one
/// dimension of the one before it, and level 0 has the cells themselves.
class SplineLevels {
 public:
  /// Collective.
  explicit SplineLevels(const TorusMatrix& precision);

  [[nodiscard]] const Torus& torus() const { return torus_; }
  [[nodiscard]] int size() const { return static_cast<int>(levels_.size()); }
  struct Level {
    GridShape shape;
    int halved;     ///< the dimension
    Matrix energy;  ///< phi^T Q phi for a spline phi, between the outputs
  };
  [[nodiscard]] const Level& operator[](int level) const { return levels_[level]; }

 private:
  const Torus& torus_;
  std::vector<Level> levels_;
};

/// An approximate inverse of the part of Q that belongs to the gaps: the sum, over the splines that fit in the gaps, of
/// phi (phi^T Q phi)^-1 phi^T (Bramble, Pasciak and Xu 1990). The outputs that share a spline are inverted together. It
/// does not depend on the rank count, and everything is collective.
class GapPreconditioner {
 public:
  /// `missing` is a field that is 1 in the gaps and 0 elsewhere. The levels must outlive it.
  GapPreconditioner(const SplineLevels& levels, const Vector& missing);

  void apply(Vector& field);

  /// Level 0 alone is W W^T, the covariance of a cell's gaps given all other cells. These multiply by it, by W and by
  /// W^T.
  [[nodiscard]] Vector solve_cells(const Vector& field) const { return solve(stages_[0], field, Sides::both); }
  void multiply_by_root(Vector& field) const { field = solve(stages_[0], field, Sides::root); }
  void multiply_by_root_transposed(Vector& field) const { field = solve(stages_[0], field, Sides::root_transposed); }
  /// Its diagonal, as a field.
  [[nodiscard]] Vector cell_variances() const;
  /// This rank's share of log |W W^T|.
  [[nodiscard]] double root_log_determinant() const;

 private:
  enum class Sides : std::uint8_t { both, root, root_transposed };
  /// Places, in a level's array, of the cells in which the same outputs are missing.
  struct Pattern {
    std::vector<Index> places;
    Matrix root;  // W
  };
  struct Stage {
    Index size = 0;                                              // of this rank's array
    std::vector<std::pair<std::vector<int>, Pattern>> patterns;  // with their outputs
    std::vector<Index> places;                                   // of the cells that have any spline
    std::optional<Route> children;  // from each of them, kChildren times, to the level before
  };

  [[nodiscard]] Route route_to_children(int level, const std::vector<Index>& cells) const;
  void add_patterns(int level, const Vector& missing, Stage& stage) const;
  [[nodiscard]] static Vector solve(const Stage& stage, const Vector& residual, Sides sides);
  [[nodiscard]] Vector correction(std::size_t level, const Vector& residual);

  const SplineLevels& levels_;
  std::vector<Stage> stages_;
};

}  // namespace ggpcm::grid
