#pragma once

#include <string_view>
#include <utility>
#include <vector>

namespace ggpcm::io {

/// What blanks as delimiters leave unclear: where a cell is empty, and where a blank lies inside one.
struct Alignment {
  using Cells = std::vector<std::string_view>;

  std::size_t width = 0;       ///< cells in a row; 0 leaves all rows as they are
  int stamp = -1;              ///< a column of dates that a blank sets off from their times, if any
  bool single_spaced = false;  ///< two blanks enclose an empty cell
  bool may_end_early = false;  ///< the last column holds remarks
  std::vector<std::pair<std::size_t, std::size_t>> spans;  ///< the bytes of a line that each column takes up

  /// Widens the spans to hold a full row, whose cells are parts of `line`.
  void add_row(std::string_view line, const Cells& cells);
  /// Puts a row's cells in their columns. Returns false if some are absent, and nothing shows which.
  [[nodiscard]] bool mend(std::string_view line, Cells& cells) const;
};

}  // namespace ggpcm::io
