#include "io/tables/csv_records.hpp"

#include <algorithm>
#include <cstring>

#include "io/text/cells.hpp"

namespace ggpcm::io {
namespace {

constexpr Offset kReadBytes = 1 << 16;

}  // namespace

CsvRecords::CsvRecords(const File& file, char delimiter, Offset start, Offset line)
    : file_(file), delimiter_(delimiter), buffer_start_(start), line_(line), next_line_(line) {}

CsvRecords::Status CsvRecords::next() {
  line_ = next_line_;
  while (at_ == buffer_.size() || !split()) {
    if (at_end_of_file_) return at_ == buffer_.size() ? Status::end : Status::open_quote;
    buffer_start_ = next_offset();
    buffer_.erase(0, at_);
    at_ = 0;
    if (std::ssize(buffer_) > kMaxRecordBytes + 2) return Status::too_long;
    const Offset wanted = std::max(kReadBytes, std::ssize(buffer_));
    const std::string more = file_.read(buffer_start_ + std::ssize(buffer_), wanted);
    at_end_of_file_ = std::ssize(more) < wanted;
    buffer_ += more;
  }
  return std::ssize(text_) > kMaxRecordBytes ? Status::too_long : Status::record;
}

bool CsvRecords::is_blank() const { return std::ranges::all_of(cells_, &std::string_view::empty); }

bool CsvRecords::split_quoted(std::size_t& at, Offset& lines) {
  std::string& cell = unescaped_.emplace_back();
  for (++at; at < buffer_.size(); ++at) {
    const char c = buffer_[at];
    if (c == '"' && buffer_[++at] != '"') return true;
    if (c == '\n' || (c == '\r' && buffer_[at + 1] != '\n')) ++lines;
    cell += c;
  }
  return false;
}

bool CsvRecords::split() {
  cells_.clear();
  if (!unescaped_.empty()) unescaped_.clear();
  const char* const text = buffer_.c_str();
  const std::size_t size = buffer_.size();
  const char other_delimiter = delimiter_ == ' ' ? '\t' : delimiter_;
  const auto ends_line = [](char c) { return c == '\n' || c == '\r'; };
  const auto ends_cell = [&](char c) { return c == delimiter_ || c == other_delimiter || ends_line(c); };
  std::size_t at = at_;
  Offset lines = 1;
  starts_with_hash_ = text[at + (text[at] == ' ' ? std::strspn(text + at, " ") : 0)] == '#';
  // A stray quote in a comment must not swallow the lines after it.
  const bool has_quotes =
      !starts_with_hash_ || std::count(text + at, std::find_if(text + at, text + size, ends_line), '"') % 2 == 0;
  for (;; ++at) {
    while (text[at] == ' ' || (text[at] == '\t' && delimiter_ != '\t')) ++at;
    if (delimiter_ == ' ' && !cells_.empty() && (at == size || ends_line(text[at]))) break;
    const bool quoted = text[at] == '"' && has_quotes;
    if (quoted && !split_quoted(at, lines)) return false;
    const std::size_t begin = at;
    while (at < size && !ends_cell(text[at])) ++at;
    std::string_view cell(text + begin, at - begin);
    if (quoted) cell = unescaped_.back() += cell;
    const auto is_solid = [](char c) { return c > ' ' && c < '\x7f'; };
    cells_.push_back(!cell.empty() && is_solid(cell.front()) && is_solid(cell.back()) ? cell : trimmed(cell));
    if (at == size || ends_line(text[at])) break;
  }
  if (!at_end_of_file_ && at + 1 >= size) return false;  // the line, or its CRLF, may go on
  text_ = {text + at_, at - at_};
  if (text[at] == '\r' && text[at + 1] == '\n') ++at;
  at_ = std::min(at + 1, size);
  next_line_ += lines;
  return true;
}

std::string problem_of(CsvRecords::Status status) {
  if (status == CsvRecords::Status::open_quote) return "a quote is opened and never closed";
  return "the line is longer than " + std::to_string(kMaxRecordBytes >> 20) + " MiB, or a quote in it is never closed";
}

Offset next_line_start(const File& file, Offset offset) {
  if (offset == 0) return 0;
  for (Offset start = offset - 1;; start += kReadBytes) {
    const std::string text = file.read(start, kReadBytes);
    if (text.empty()) return file.size();
    const std::size_t end = text.find_first_of("\r\n");
    if (end == text.npos) continue;
    const Offset line_end = start + static_cast<Offset>(end);
    return line_end + (file.read(line_end, 2) == "\r\n" ? 2 : 1);
  }
}

}  // namespace ggpcm::io
