#pragma once

#include "engines/grid/lanes.hpp"
#include "engines/grid/lattice.hpp"

namespace ggpcm::grid {

/// Fields of a transform.
using Fields = std::vector<Vector>;

/// A frequency in each lane. Of w and -w it is always the one with the lower number, whichever a rank holds, so that
/// nothing computed from it depends on the rank count.
struct Frequencies {
  int count = 0;  ///< the further lanes repeat the first, with multiplicity 0
  std::array<Index, kLanes> held{}, number{};
  Lane multiplicity = Lane::Zero();
  Lane sign = Lane::Ones();           ///< -1 where the opposite frequency is the one held
  Lane real = Lane::Zero();           ///< 1 where w = -w
  std::array<Lane, kMaxAxes> cycles;  ///< per step, by dimension; within [-1/2, 1/2]

  /// Into a column, from a transformed field.
  void gather(const Vector& field, const View<ComplexLane>& to, Index column) const;
  void scatter(const LaneView& from, Index column, Vector& field) const;
};

/// A box and a padding after it, on which a process can be periodic.
class Torus {
 public:
  /// Collective.
  Torus(const Communicator& comm, Lattice box, int outputs);
  [[nodiscard]] static GridShape shape_for(const Lattice& box);

  [[nodiscard]] const Communicator& comm() const { return transform_.comm(); }
  [[nodiscard]] const Lattice& box() const { return box_; }
  [[nodiscard]] const GridShape& shape() const { return transform_.shape(); }
  [[nodiscard]] double cells() const { return static_cast<double>(cell_count(shape())); }
  [[nodiscard]] int outputs() const { return transform_.components(); }
  [[nodiscard]] const GridTransform& transform() const { return transform_; }
  /// The number on the torus of a numbered cell of the box.
  [[nodiscard]] Index cell_of(Index in_box) const { return cell_number(cell_at(in_box, box_.shape), shape()); }

  /// All of this rank's frequencies.
  [[nodiscard]] const std::vector<Frequencies>& batches() const { return batches_; }
  /// At most kLanes of them.
  [[nodiscard]] Frequencies batch_of(std::span<const Index> held) const;

  /// Unitary transforms, in place. Collective.
  void forward(Vector& field) const;
  void backward(Vector& field) const;

 private:
  Lattice box_;
  GridTransform transform_;
  std::vector<Frequencies> batches_;
};

}  // namespace ggpcm::grid
