#include "io/readers/csv_census.hpp"

#include <algorithm>

#include "io/text/cells.hpp"
#include "io/text/dates.hpp"

namespace ggpcm::io {

std::optional<double> read_cell(std::string_view cell, Reading reading) {
  if (reading < kDayFirst) return parse_number(cell, reading == kDecimalPoint ? '.' : ',');
  return parse_date(cell, reading == kDayFirst ? DateOrder::day_first : DateOrder::month_first);
}

void ColumnCensus::add(std::string_view cell, Index row) {
  if (is_missing(cell)) return;
  ++filled;
  std::array<std::optional<double>, kReadings> values{read_cell(cell, kDecimalPoint)};
  const std::size_t point = cell.find('.');
  if (!values[kDecimalPoint] || cell.find(',') != cell.npos || (point != cell.npos && cell.size() - point == 4)) {
    values[kDecimalComma] = read_cell(cell, kDecimalComma);
  } else if (point == cell.npos) {
    values[kDecimalComma] = values[kDecimalPoint];
  }
  if (!values[kDecimalPoint] && !values[kDecimalComma]) {
    values[kDayFirst] = values[kMonthFirst] = parse_date(cell);
    if (!values[kDayFirst]) values = {{{}, {}, read_cell(cell, kDayFirst), read_cell(cell, kMonthFirst)}};
  }
  for (int reading = 0; reading < kReadings; ++reading) {
    if (!values[reading]) {
      first_unreadable[reading] = std::min(first_unreadable[reading], row);
      continue;
    }
    ++readable[reading];
    if (values[reading ^ 1] && values[reading ^ 1] != values[reading]) {
      first_ambiguous = std::min(first_ambiguous, row);
      ambiguous_comma = ambiguous_comma || (reading < kDayFirst && point == cell.npos);
    }
  }
}

void ColumnCensus::merge(const ColumnCensus& later, Index first_row) {
  const auto keep_first = [&](Index& row, Index later_row) {
    if (row == kNever && later_row != kNever) row = first_row + later_row;
  };
  filled += later.filled;
  for (int reading = 0; reading < kReadings; ++reading) {
    readable[reading] += later.readable[reading];
    keep_first(first_unreadable[reading], later.first_unreadable[reading]);
  }
  keep_first(first_ambiguous, later.first_ambiguous);
  ambiguous_comma = ambiguous_comma || later.ambiguous_comma;
}

Reading ColumnCensus::best() const {
  return static_cast<Reading>(std::ranges::max_element(readable) - readable.begin());
}

bool ColumnCensus::is_ambiguous() const {
  return readable[best()] == readable[best() ^ 1] && first_ambiguous != kNever;
}

}  // namespace ggpcm::io
