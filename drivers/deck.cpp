#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "arguments.hpp"
#include "ggpcm/parallel/errors.hpp"

namespace ggpcm::command {
namespace {

/// A value as a flag would spell it. An array within an array is a row of a matrix, with spaces between its entries.
std::string text_of(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
  if (const auto* whole = node.as_integer()) return std::to_string(whole->get());
  std::ostringstream text;
  if (const auto* row = node.as_array()) {
    for (const toml::node& entry : *row) text << (text.tellp() > 0 ? " " : "") << text_of(entry);
  } else {
    node.visit([&](const auto& value) { text << value; });
  }
  return text.str();
}

std::vector<std::string> items_of(const toml::node& node) {
  std::vector<std::string> items;
  if (const auto* array = node.as_array()) {
    for (const toml::node& item : *array) items.push_back(text_of(item));
  } else if (const auto* pairs = node.as_table()) {
    for (const auto& [key, value] : *pairs) items.push_back(fmt::format("{}={}", key.str(), text_of(value)));
  } else {
    items = split_list(text_of(node));
  }
  return items;
}

}  // namespace

Values parse_deck(const std::string& text, const std::string& path, const Usage& usage) {
  toml::table deck;
  try {
    deck = toml::parse(text, path);
  } catch (const toml::parse_error& error) {
    throw InputError(fmt::format("{}, line {}: {}", path, error.source().begin.line, error.description()));
  }
  Values values;
  for (const auto& [key, node] : deck) {
    const std::string name(key.str()), place = fmt::format("{}, line {}", path, key.source().begin.line);
    const auto option = std::ranges::find(usage.options.all(), name, &Option::name);
    if (option == usage.options.all().end() || name == "config") {
      throw InputError(fmt::format("{}: unknown key '{}'; the keys are the long flags of `ggpcm {} --help`", place,
                                   name, usage.name));
    }
    if (option->kind == Option::Kind::list || (option->kind == Option::Kind::files && node.is_array())) {
      values[name] = items_of(node);
    } else if (!node.is_value()) {
      throw InputError(fmt::format("{}: '{}' takes a single value", place, name));
    } else {
      values[name] = {text_of(node)};
    }
    for (std::string& value : values[name]) {
      if (option->is_path && !value.empty()) value = std::filesystem::path(path).parent_path() / value;
    }
  }
  return values;
}

}  // namespace ggpcm::command
