#include "options.hpp"

#include <charconv>
#include <cmath>
#include <type_traits>

#include "ggpcm/parallel/errors.hpp"

namespace ggpcm::command {
namespace {

template <class Number>
Number number(const std::string& text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value)) {
    throw InputError("'" + text + "' is not a " + (std::is_integral_v<Number> ? "whole number in range" : "number"));
  }
  return value;
}

template <class T>
constexpr bool kIsList = false;
template <class T>
constexpr bool kIsList<std::vector<T>> = true;

template <class T>
void store(const std::string& text, T& target) {
  if constexpr (std::is_same_v<T, std::string>) {
    target = text;
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    target.push_back(text);
  } else if constexpr (kIsList<T>) {
    target.push_back(number<typename T::value_type>(text));
  } else {
    if (text.starts_with('-')) throw InputError("'" + text + "' must not be negative");
    target = number<T>(text);
  }
}

}  // namespace

Option& Options::add(const std::string& name, const std::string& placeholder, const std::string& help,
                     Option::Kind kind, std::function<void(const std::string&)> take) {
  return options_.emplace_back(Option{name, placeholder, help, kind, std::move(take), heading_});
}

Option& Options::flag(const std::string& name, const std::string& help, bool& target) {
  return add(name, "", help, Option::Kind::flag, [&target](const std::string& text) {
    if (text != "true" && text != "false") throw InputError("'" + text + "' is neither true nor false");
    target = text == "true";
  });
}

template <class T>
Option& Options::add(const std::string& name, const std::string& placeholder, const std::string& help, T& target) {
  return add(name, placeholder, help, kIsList<T> ? Option::Kind::list : Option::Kind::value,
             [&target](const std::string& text) { store(text, target); });
}

using Text = const std::string&;
template Option& Options::add(Text, Text, Text, std::string&);
template Option& Options::add(Text, Text, Text, int&);
template Option& Options::add(Text, Text, Text, std::int64_t&);
template Option& Options::add(Text, Text, Text, std::uint64_t&);
template Option& Options::add(Text, Text, Text, double&);
template Option& Options::add(Text, Text, Text, std::vector<std::string>&);
template Option& Options::add(Text, Text, Text, std::vector<int>&);
template Option& Options::add(Text, Text, Text, std::vector<double>&);

Option& Options::path(const std::string& name, const std::string& placeholder, const std::string& help,
                      std::string& target) {
  Option& option = add(name, placeholder, help, target);
  option.is_path = true;
  return option;
}

Option& Options::files(const std::string& name, const std::string& help, std::string& first,
                       std::vector<std::string>& more) {
  Option& option = add(name, "FILE", help, Option::Kind::files, [&first, &more](const std::string& text) {
    (first.empty() ? first : more.emplace_back()) = text;
  });
  option.is_path = true;
  return option;
}

Option& Options::positional(const std::string& name, const std::string& help, std::string& target) {
  Option& option = path(name, "FILE", help, target);
  option.positional = true;
  return option;
}

}  // namespace ggpcm::command
