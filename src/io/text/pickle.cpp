#include "io/text/pickle.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <map>

namespace ggpcm::io {
namespace {

void append_utf8(std::string& text, std::uint32_t code) {
  const int following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(following == 0 ? code : (0xff80U >> following) | (code >> 6 * following));
  for (int i = following - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((code >> 6 * i) & 0x3f));
}

/// From Python's "raw-unicode-escape": Latin-1, with \uXXXX and \UXXXXXXXX for the rest.
std::string unescaped(std::string_view raw) {
  std::string text;
  while (!raw.empty()) {
    const std::size_t digits = raw.starts_with("\\u") ? 4 : raw.starts_with("\\U") ? 8 : 0;
    const bool escaped = digits > 0 && raw.size() >= 2 + digits;
    std::uint32_t code = static_cast<unsigned char>(raw[0]);
    if (escaped) std::from_chars(raw.data() + 2, raw.data() + 2 + digits, code, 16);
    append_utf8(text, code);
    raw.remove_prefix(escaped ? 2 + digits : 1);
  }
  return text;
}

}  // namespace

std::vector<std::string> pickled_words(std::string_view pickle) {
  std::vector<std::string> words;
  std::map<std::string_view, std::size_t> memo;
  const auto take_line = [&] {
    const std::string_view line = pickle.substr(0, pickle.find('\n'));
    pickle.remove_prefix(std::min(line.size() + 1, pickle.size()));
    return line;
  };
  for (bool after_word = false; !pickle.empty();) {
    const char operation = pickle.front();
    pickle.remove_prefix(1);
    const bool has_argument = std::string_view("VILFSpgc").find(operation) != std::string_view::npos;
    const std::string_view argument = has_argument ? take_line() : "";
    if (operation == 'V') words.push_back(unescaped(argument));
    if (operation == 'I' || operation == 'L' || operation == 'F')
      words.emplace_back(argument.substr(0, argument.find('L')));
    if (operation == 'p' && after_word) memo[argument] = words.size() - 1;
    if (operation == 'g' && memo.contains(argument)) words.push_back(std::string(words[memo[argument]]));
    if (operation == 'c') take_line();
    after_word = operation == 'V';
  }
  return words;
}

}  // namespace ggpcm::io
