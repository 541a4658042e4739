#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "io/files/file.hpp"

namespace ggpcm::io {

/// The longest record that is read, line breaks inside quotes included.
inline constexpr Offset kMaxRecordBytes = 16 << 20;

/// Splits a file into records and cells (RFC 4180), holding little more than one record's bytes at a time. Lines may
/// end in LF, CRLF or CR. The delimiter ' ' stands for any run of blanks.
class CsvRecords {
 public:
  enum class Status { record, end, open_quote, too_long };

  /// Reads from byte `start`, which lies on line `line`.
  CsvRecords(const File& file, char delimiter, Offset start, Offset line);

  /// Moves to the next record. An empty line is a record of one empty cell.
  Status next();

  /// Unquoted and trimmed; valid until the next call.
  [[nodiscard]] const std::vector<std::string_view>& cells() const { return cells_; }
  [[nodiscard]] std::vector<std::string_view>& cells() { return cells_; }
  /// The record as it is in the file. Cells without quotes are parts of it.
  [[nodiscard]] std::string_view text() const { return text_; }
  [[nodiscard]] bool is_blank() const;
  /// Whether the record starts with a '#' outside quotes, perhaps after spaces.
  [[nodiscard]] bool starts_with_hash() const { return starts_with_hash_; }
  /// The line on which the record starts.
  [[nodiscard]] Offset line() const { return line_; }
  /// Where the next record starts.
  [[nodiscard]] Offset next_offset() const { return buffer_start_ + static_cast<Offset>(at_); }
  [[nodiscard]] Offset next_line() const { return next_line_; }

 private:
  /// Splits the record at at_. Returns false if the buffer ends inside it.
  bool split();
  bool split_quoted(std::size_t& at, Offset& lines);

  const File& file_;
  char delimiter_;
  std::string buffer_;
  Offset buffer_start_, line_, next_line_;
  std::size_t at_ = 0;
  bool at_end_of_file_ = false, starts_with_hash_ = false;
  std::string_view text_;
  std::vector<std::string_view> cells_;
  std::deque<std::string> unescaped_;
};

/// What is wrong with a record, for a message.
[[nodiscard]] std::string problem_of(CsvRecords::Status status);

/// The start of the first line that begins at or after `offset`, or the file's size.
[[nodiscard]] Offset next_line_start(const File& file, Offset offset);

}  // namespace ggpcm::io
