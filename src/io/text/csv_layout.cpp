#include "io/text/csv_layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "ggpcm/parallel/errors.hpp"
#include "io/text/cells.hpp"
#include "io/text/csv_records.hpp"
#include "io/text/dates.hpp"

namespace ggpcm::io {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kSampleRecords = 1000;
constexpr Offset kSampleBytes = 1 << 18;  // exceeded only to get a few very long lines

enum class Content { missing, value, text };

Content content_of(std::string_view cell) {
  if (is_missing(cell)) return Content::missing;
  const bool value = parse_number(cell) || parse_number(cell, ',') || parse_date(cell, DateOrder::day_first) ||
                     parse_date(cell, DateOrder::month_first);
  return value ? Content::value : Content::text;
}

struct Row {
  std::vector<std::string> cells;
  std::vector<Content> contents;
  bool commented;
  Offset line, next_offset, next_line;

  [[nodiscard]] Offset count(Content content) const { return std::ranges::count(contents, content); }
};

std::vector<Row> sample_rows(const File& file, char delimiter, Offset start) {
  std::vector<Row> rows;
  CsvRecords records(file, delimiter, start, 1);
  for (Offset offset = start; rows.size() < kSampleRecords && (offset < kSampleBytes || rows.size() < 8) &&
                              records.next() == CsvRecords::Status::record;
       offset = records.next_offset()) {
    if (records.is_blank()) continue;
    Row row{{}, {}, records.starts_with_hash(), records.line(), records.next_offset(), records.next_line()};
    for (const std::string_view cell : records.cells()) row.cells.emplace_back(unguarded(cell));
    if (row.commented && row.cells[0] == "#" && delimiter == ' ') {  // numpy.savetxt puts "# " before its header
      row.cells.erase(row.cells.begin());
    } else if (row.cells[0].starts_with("# ")) {
      row.cells[0] = std::string(trimmed(row.cells[0].substr(1)));
    }
    for (const std::string& cell : row.cells) row.contents.push_back(content_of(cell));
    rows.push_back(std::move(row));
  }
  return rows;
}

/// The columns that hold numbers or dates in the later rows, which a preamble does not reach. As many entries as most
/// of those rows have cells.
std::vector<bool> value_columns(const std::vector<Row>& rows) {
  std::map<std::size_t, int> widths;
  std::vector<int> balance;
  int seen = 0;
  for (std::size_t i = rows.size(); i-- > 0 && (seen == 0 || i >= rows.size() / 2);) {
    if (rows[i].commented || rows[i].count(Content::value) == 0) continue;
    ++seen;
    ++widths[rows[i].cells.size()];
    balance.resize(std::max(balance.size(), rows[i].cells.size()));
    for (std::size_t j = 0; j < rows[i].cells.size(); ++j) {
      balance[j] += rows[i].contents[j] == Content::value ? 1 : rows[i].contents[j] == Content::text ? -1 : 0;
    }
  }
  if (widths.empty()) return {};
  std::vector<bool> columns(
      std::ranges::max_element(widths, {}, [](const auto& entry) { return entry.second; })->first);
  for (std::size_t j = 0; j < columns.size(); ++j) columns[j] = balance[j] > 0;
  return columns;
}

Offset count_in(const Row& row, const std::vector<bool>& columns, Content content) {
  Offset count = 0;
  for (std::size_t j = 0; j < std::min(columns.size(), row.cells.size()); ++j) {
    if (columns[j] && row.contents[j] == content) ++count;
  }
  return count;
}

/// The file as one delimiter splits it, and how much that looks like a table.
struct Candidate {
  CsvLayout layout;
  std::array<Offset, 4> merit{};  ///< has the expected names, a header as wide as the rows, values, a delimiter
};

Candidate try_delimiter(const File& file, char delimiter, Offset start, const std::vector<std::string>& expected) {
  Candidate candidate{{.delimiter = delimiter, .body_offset = start}};
  const std::vector<Row> rows = sample_rows(file, delimiter, start);
  if (rows.empty()) return candidate;
  const std::vector<bool> columns = value_columns(rows);
  const auto is_data = [&](const Row& row) {
    return !row.commented && count_in(row, columns, Content::value) > 0 && count_in(row, columns, Content::text) == 0 &&
           2 * row.cells.size() > columns.size();
  };
  const auto has_expected = [&](const Row& row) {
    return !expected.empty() && std::ranges::all_of(expected, [&](const std::string& name) {
      return std::ranges::find(row.cells, name) != row.cells.end();
    });
  };
  const auto data = std::ranges::find_if(rows, is_data);
  const auto fitness = [&](const Row& row) {
    return std::array<Offset, 4>{has_expected(row), count_in(row, columns, Content::text) > 0,
                                 row.cells.size() == columns.size(),
                                 std::min(row.count(Content::text), std::ssize(columns))};
  };
  auto header = rows.end();
  for (auto row = rows.begin(); row != data; ++row) {
    if (header == rows.end() || fitness(*row) > fitness(*header) ||
        (fitness(*row) == fitness(*header) && !columns.empty())) {
      header = row;
    }
  }
  if (header == rows.end() || !has_expected(*header)) {  // a title may look like data, and a name like a number
    const auto named = std::find_if(data, rows.end(), has_expected);
    if (named != rows.end()) header = named;
  }

  CsvLayout& layout = candidate.layout;
  if (header == rows.end()) {
    layout.names.resize(columns.size());
  } else {
    layout.names = header->cells;
    layout.header_line = header->line;
    const auto units = std::next(header);
    const bool has_units = units < data && data != rows.end() && !units->commented &&
                           units->count(Content::value) == 0 && units->count(Content::text) > 0 &&
                           units->cells.size() == header->cells.size();
    if (has_units) layout.units = units->cells;
    layout.body_offset = (has_units ? units : header)->next_offset;
    layout.body_line = (has_units ? units : header)->next_line;
  }
  const bool has_header = header != rows.end();
  const bool header_fits = has_header && (columns.empty() || header->cells.size() == columns.size());
  const Offset values = std::ranges::count(columns, true);
  candidate.merit = {has_header && has_expected(*header) && (header_fits || layout.names.size() > 1),
                     header_fits && (delimiter != ' ' || values > 1), values,
                     layout.names.size() > 1 && delimiter != ' '};
  return candidate;
}

void refuse_other_formats(const std::string& name, std::string_view start) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kSignatures{{
      {"\x1f\x8b", "is compressed with gzip; unpack it first"},
      {"PK\x03\x04", "is a zip archive or a spreadsheet; save the table as CSV"},
      {"\xd0\xcf\x11\xe0", "is a spreadsheet; save the table as CSV"},
      {"\xff\xfe", "is UTF-16 text; save it as UTF-8"},
      {"\xfe\xff", "is UTF-16 text; save it as UTF-8"},
      {"MATLAB 5.0", "is an older MATLAB file; save it with -v7.3"},
      {"PAR1", "is a Parquet file; save the table as CSV or HDF5"},
      {"\x93NUMPY", "is a NumPy file; save the array with h5py"},
      {"\x0e\x03\x13\x01", "is an HDF4 file; convert it with h4toh5"},
  }};
  for (const auto& [signature, advice] : kSignatures) {
    const bool could_be_text = signature == "PAR1" && start.find('\0') == start.npos;
    if (start.starts_with(signature) && !could_be_text) throw InputError(fmt::format("'{}' {}", name, advice));
  }
  if (start.find('\0') != start.npos) throw InputError(fmt::format("'{}' is not HDF5, NetCDF or CSV in UTF-8", name));
}

}  // namespace

CsvLayout find_csv_layout(const File& file, const std::vector<std::string>& expected) {
  const std::string start = file.read(0, 4096);
  refuse_other_formats(file.name(), start);
  const Offset first = start.starts_with("\xef\xbb\xbf") ? 3 : 0;
  std::optional<Candidate> best;
  for (const char delimiter : "\t;|, "sv) {  // a tie goes to the delimiter that is rarer inside cells
    Candidate candidate = try_delimiter(file, delimiter, first, expected);
    if (!best || candidate.merit > best->merit) best = std::move(candidate);
  }
  const CsvLayout& layout = best->layout;
  if (layout.names.empty()) {
    CsvRecords records(file, ',', first, 1);
    CsvRecords::Status status = records.next();
    while (status == CsvRecords::Status::record) status = records.next();
    if (status == CsvRecords::Status::end) throw InputError(fmt::format("'{}' is empty", file.name()));
    throw InputError(fmt::format("'{}', line {}: {}", file.name(), records.line(), problem_of(status)));
  }
  for (const auto* texts : {&layout.names, &layout.units}) {
    for (const std::string& text : *texts) {
      if (is_utf8(text)) continue;
      throw InputError(fmt::format("'{}', line {}: {} is not UTF-8 text; save the file as \"CSV UTF-8\"", file.name(),
                                   layout.header_line, quoted_excerpt(text)));
    }
  }
  return layout;
}

}  // namespace ggpcm::io
