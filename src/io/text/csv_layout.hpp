#pragma once

#include <string>
#include <vector>

#include "io/files/file.hpp"

namespace ggpcm::io {

/// Where a CSV file's table lies.
struct CsvLayout {
  char delimiter = ',';
  std::vector<std::string> names;  ///< empty for a column without one
  std::vector<std::string> units;  ///< from a row of text under the header, or empty
  Offset header_line = 0;          ///< 0 if there is no header
  Offset body_offset = 0;
  Offset body_line = 1;
};

/// The header's name for a column, or "column1", "column2" and so on if it gives none.
[[nodiscard]] inline std::string column_name(const std::string& header, std::size_t column) {
  return header.empty() ? "column" + std::to_string(column + 1) : header;
}

/// Finds the delimiter and the header from the start of the file. A row that holds every name in `expected` is the
/// header. Throws InputError for a file that is not a text table.
[[nodiscard]] CsvLayout find_csv_layout(const File& file, const std::vector<std::string>& expected);

}  // namespace ggpcm::io
