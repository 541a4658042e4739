#pragma once

#include <array>
#include <map>
#include <optional>
#include <utility>

#include "engines/blocks/space.hpp"

namespace ggpcm {

inline constexpr int kFrameDimensions = kMaxAxes + 1;
/// A station's number, then whole steps along each axis.
using FrameCell = std::array<Index, kFrameDimensions>;

/// Calls visit(cell) for low <= cell < high, at the given strides from `low`, with the first dimension fastest.
template <class Visit>
void for_each_cell(const FrameCell& low, const FrameCell& high, const FrameCell& strides, Visit visit) {
  for (int d = 0; d < kFrameDimensions; ++d) {
    if (low[d] >= high[d]) return;
  }
  FrameCell cell = low;
  for (int d = 0; d < kFrameDimensions;) {
    visit(std::as_const(cell));
    for (d = 0; d < kFrameDimensions && (cell[d] += strides[d]) >= high[d]; ++d) cell[d] = low[d];
  }
}

/// Fixed stations, repeated at regular steps along some axes. A lattice has one station and repeats it along every
/// axis; a network repeats its stations in time.
class Frame {
 public:
  /// A frame of which the data fill at least half, if there is one. Collective.
  [[nodiscard]] static std::optional<Frame> find(const Communicator& comm, const Observations& data,
                                                 const Layout& layout);

  [[nodiscard]] int axes() const { return axes_; }
  /// How many there are along each dimension. Stations are in an order in which every aligned run of 2^k is compact.
  [[nodiscard]] const FrameCell& cells() const { return cells_; }
  /// Of one replicate.
  [[nodiscard]] Index size() const;
  /// 0 on an axis along which nothing is repeated.
  [[nodiscard]] double step(int axis) const { return steps_[axis]; }
  [[nodiscard]] Vector steps() const { return Vector::Map(steps_.data(), axes_); }
  /// Steps may lie outside the frame.
  [[nodiscard]] Place point(const FrameCell& cell) const;
  [[nodiscard]] FrameCell cell_of(const double* x) const;
  /// Over all replicates, with the first dimension fastest; -1 outside the frame.
  [[nodiscard]] Index number(const FrameCell& cell, Index replicate) const;

 private:
  Frame(const Layout& layout, const Place& steps);
  [[nodiscard]] Place station_of(const double* x) const;
  /// False if there are more than `most`. Collective.
  bool gather_stations(const Communicator& comm, const Observations& data, const Layout& layout, double most);

  int axes_;
  Place lower_{}, steps_;
  FrameCell cells_{};
  std::vector<Place> stations_;
  std::map<Place, Index> number_of_station_;
};

}  // namespace ggpcm
