#pragma once

#include "engines/blocks/frame.hpp"
#include "engines/interruption.hpp"

namespace ggpcm {

/// The data as an array over the cells of a frame, of which each rank holds a stretch. A cell has, for each output, a
/// value or NaN and then its covariates.
class FrameValues {
 public:
  /// Nothing if the data lie on no frame, if an output is rare or its known noise varies, or if two values share a
  /// place. The communicator must outlive the result. Collective.
  [[nodiscard]] static std::optional<FrameValues> make(const Communicator& comm, const Observations& data,
                                                       const Layout& layout, Interruption& interruption);

  [[nodiscard]] const Frame& frame() const { return frame_; }
  [[nodiscard]] double known_noise(int output) const { return known_noise_[output]; }
  /// How many numbers a cell has.
  [[nodiscard]] Index width() const { return cells_.cols(); }
  /// A row for each of these numbers of cells (Frame::number), all NaN for -1. Collective.
  [[nodiscard]] RowMatrix fetch(const std::vector<Index>& numbers) const;

 private:
  FrameValues(const Communicator& comm, Frame frame, const Layout& layout, Vector known_noise);
  /// False if a place was taken. Collective.
  bool store(const Observations& data, Range rows);
  [[nodiscard]] int owner(Index number) const { return static_cast<int>(number / stretch_); }

  const Communicator* comm_;
  Frame frame_;
  Vector known_noise_;
  Index stretch_;
  RowMatrix cells_;
};

}  // namespace ggpcm
