// The small pieces of text that options are made of.
#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ggpcm/data/table.hpp"

namespace ggpcm {

/// The finite number that is the whole of `text`.
template <class Number>
std::optional<Number> parse_as(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value)) return std::nullopt;
  return value;
}

/// The NAME of "NAME=VALUE"; empty without the sign.
inline std::string key_of(const std::string& item) {
  const std::size_t sign = item.rfind('=');
  return sign == std::string::npos ? "" : item.substr(0, sign);
}

/// The VALUE of "NAME=VALUE"; all of it without the sign.
inline std::string value_of(const std::string& item) { return item.substr(item.rfind('=') + 1); }

inline std::vector<std::string> names_of(const std::vector<Column>& columns) {
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &Column::name);
  return names;
}

/// The position of `name`, or -1.
inline int position_of(const std::vector<std::string>& names, const std::string& name) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? -1 : static_cast<int>(found - names.begin());
}

}  // namespace ggpcm
