// Discrete Fourier transforms, on FFTW. Arrays have their last axis fastest. A forward transform sums
// x_j exp(-2 pi i j.k / n), a backward one uses the opposite sign, and neither divides by the size.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "ggpcm/linalg/matrix.hpp"
#include "ggpcm/parallel/communicator.hpp"

namespace ggpcm {

using GridShape = std::vector<Index>;

[[nodiscard]] Index cell_count(const GridShape& shape);

/// The first size from `least` on that has no prime factor above 5, and is 1 or even.
[[nodiscard]] Index fast_transform_size(Index least);

enum class Direction : std::uint8_t { forward, backward };

/// In place, on this rank alone.
void fourier_transform(std::span<Complex> values, const GridShape& shape, Direction direction = Direction::forward);

/// Owns the FFTW-MPI plans for a real field of several components on a grid of any size. The field is split into slabs
/// of cells, and its transform by frequency; a rank may have none of either. Of two opposite frequencies, whose values
/// are conjugate, usually only one is held.
class GridTransform {
 public:
  /// Collective.
  GridTransform(const Communicator& comm, GridShape shape, int components);
  GridTransform(const GridTransform&) = delete;
  GridTransform& operator=(const GridTransform&) = delete;
  ~GridTransform();

  [[nodiscard]] const Communicator& comm() const { return comm_; }
  [[nodiscard]] const GridShape& shape() const { return shape_; }
  [[nodiscard]] int components() const { return components_; }

  /// This rank's cells, by their numbers in the whole grid: whole slices across the first axis longer than 1.
  [[nodiscard]] Range cells() const { return cells_; }
  [[nodiscard]] int owner(Index cell) const;
  /// Zeroed storage for this rank's part of a field and, in its place, of its transform.
  [[nodiscard]] Vector make_field() const { return Vector::Zero(storage_); }
  /// Where the components of one of this rank's cells start in a field.
  [[nodiscard]] Index offset(Index cell) const {
    const Index local = cell - cells_.begin;
    return (local + local / line_ * line_padding_) * components_;
  }

  /// How many frequencies this rank holds.
  [[nodiscard]] Index frequencies() const { return frequencies_; }
  /// 2 if this rank's frequency also stands for its opposite, else 1.
  [[nodiscard]] int multiplicity(Index frequency) const;
  /// Which frequency it is, numbered as the cells are.
  [[nodiscard]] Index number_of(Index frequency) const;
  /// A transformed field: component c of this rank's frequency f is at f * components + c.
  [[nodiscard]] static Complex* spectrum(Vector& field) { return reinterpret_cast<Complex*>(field.data()); }
  [[nodiscard]] static const Complex* spectrum(const Vector& field) {
    return reinterpret_cast<const Complex*>(field.data());
  }

  /// In place. Collective.
  void forward(Vector& field) const;
  void backward(Vector& field) const;

 private:
  struct Plans;
  void plan_real(const GridShape& sizes);
  void plan_complex_line(Index size);

  Communicator comm_;
  GridShape shape_;
  int components_;
  Range cells_;
  std::vector<Index> ends_;  // of every rank's cells
  Index line_ = 1, line_padding_ = 0, frequencies_ = 0, storage_ = 0;
  std::unique_ptr<Plans> plans_;
};

}  // namespace ggpcm
