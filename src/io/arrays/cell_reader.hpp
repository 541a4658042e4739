#pragma once

#include <string>
#include <vector>

#include "io/arrays/axis.hpp"

namespace ggpcm::io {

/// Reads arrays as columns whose rows are the selected cells of some axes, slowest first. An array that lacks one of
/// those axes is repeated along it. Only the slabs that the rows touch are read.
class CellReader {
 public:
  CellReader() = default;
  explicit CellReader(std::vector<const Axis*> axes) : axes_(std::move(axes)) {}

  [[nodiscard]] const std::vector<const Axis*>& axes() const { return axes_; }
  [[nodiscard]] Index rows() const;
  /// The variable's dimensions must all be among the axes.
  [[nodiscard]] std::vector<double> numbers(const Variable& variable, Range rows) const;
  [[nodiscard]] std::vector<std::string> labels(const Variable& variable, Range rows) const;
  /// The row's indices in the file, for a message.
  [[nodiscard]] std::string locate(Index row) const;

 private:
  /// The longest box of cells that starts at the first of these rows and holds no others.
  [[nodiscard]] Slab leading_box(Range rows) const;
  template <class Read>
  auto gather(const Variable& variable, Range rows, const Read& read) const;

  std::vector<const Axis*> axes_;
};

}  // namespace ggpcm::io
