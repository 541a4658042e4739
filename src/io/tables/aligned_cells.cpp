#include "io/tables/aligned_cells.hpp"

#include <algorithm>

namespace ggpcm::io {

void Alignment::add_row(std::string_view line, const Cells& cells) {
  if (line.find('"') != line.npos) return;
  single_spaced =
      (single_spaced || spans.empty()) && std::ssize(cells) == 1 + std::ranges::count(line, ' ') + (stamp < 0 ? 0 : -1);
  spans.resize(width, {line.npos, 0});
  for (std::size_t j = 0; j < width; ++j) {
    const std::size_t begin = cells[j].data() - line.data();
    spans[j] = {std::min(spans[j].first, begin), std::max(spans[j].second, begin + cells[j].size())};
  }
}

bool Alignment::mend(std::string_view line, Cells& cells) const {
  if (cells.size() >= width && stamp < 0) return true;
  if (line.find('"') != line.npos) return cells.size() >= width || may_end_early;
  const auto join_stamp = [&](Cells& parts) {
    if (stamp < 0 || stamp + 1 >= std::ssize(parts) || parts[stamp + 1].find(':') == line.npos) return;
    parts[stamp] = {parts[stamp].data(), parts[stamp + 1].data() + parts[stamp + 1].size()};
    parts.erase(parts.begin() + stamp + 1);
  };
  join_stamp(cells);
  if (cells.size() >= width) return true;
  Cells placed;
  for (std::size_t at = 0; single_spaced && at <= line.size(); at += placed.back().size() + 1) {
    placed.push_back(line.substr(at, line.find(' ', at) - at));
  }
  join_stamp(placed);
  if (placed.size() != width) {
    const auto collide = [](const auto& left, const auto& right) { return left.second >= right.first; };
    if (std::ranges::adjacent_find(spans, collide) != spans.end()) return may_end_early;
    placed.assign(width, {});
    for (const std::string_view cell : cells) {
      const std::size_t begin = cell.data() - line.data();
      const auto overlaps = [&](const auto& span) { return span.first < begin + cell.size() && begin < span.second; };
      const auto column = std::ranges::find_if(spans, overlaps) - spans.begin();
      if (std::ranges::count_if(spans, overlaps) != 1 || !placed[column].empty()) return may_end_early;
      placed[column] = cell;
    }
  }
  cells = std::move(placed);
  return true;
}

}  // namespace ggpcm::io
