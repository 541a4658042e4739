#pragma once

#include <string>
#include <vector>

#include "ggpcm/io/table_reader.hpp"
#include "io/files/file.hpp"
#include "io/tables/aligned_cells.hpp"

namespace ggpcm::io {

/// Where a CSV file's table lies.
struct CsvLayout {
  char delimiter = ',';
  std::vector<std::string> names;  ///< empty for a column without one
  std::vector<std::string> units;  ///< from a row of text under the header, or empty
  Offset header_line = 0;          ///< 0 if there is no header
  Offset body_offset = 0;
  Offset body_line = 1;
  Alignment alignment;                            ///< if blanks are the delimiter
  std::vector<std::vector<std::string>> repeats;  ///< the header's rows, which come again where files were joined
  std::vector<std::string> warnings;              ///< of what was assumed
};

/// The header's name for a column, or "column1", "column2" and so on if it gives none.
[[nodiscard]] inline std::string column_name(const std::string& header, std::size_t column) {
  return header.empty() ? "column" + std::to_string(column + 1) : header;
}

/// Finds the delimiter and the header from the start of the file, unless the request gives them. A row that holds the
/// names of all its inputs is the header. Throws InputError for a file that is not a text table.
[[nodiscard]] CsvLayout find_csv_layout(const File& file, const DataSource& request);

}  // namespace ggpcm::io
