#include "io/cf/packed_values.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <sstream>

#include "io/text/cells.hpp"

namespace ggpcm::io {
namespace {

/// An attribute's numbers, also where they were written as text, such as CDL's "-9.f, -8.f".
std::vector<double> numbers_of(const Variable& variable, const std::string& name, bool first_rules = false) {
  if (variable.attributes.matrices.contains(name)) return variable.attributes.numbers(name);
  if (!variable.attributes.has(name)) return {};
  if (const std::optional<double> number = parse_number(text_attribute(variable.attributes, name)); first_rules) {
    return number ? std::vector{*number} : std::vector<double>();
  }
  std::vector<double> numbers;
  for (std::string text : variable.attributes.list(name)) {
    std::ranges::replace_if(
        text, [](char c) { return std::string_view(",;[]()").find(c) != std::string_view::npos; }, ' ');
    std::istringstream words(text);
    for (std::string word; words >> word;) {
      std::optional<double> number = parse_number(word);
      if (!number) number = parse_number(word.substr(0, word.find_last_not_of("fFdDsSbBlLuU") + 1));
      if (number) numbers.push_back(*number);
    }
  }
  return numbers;
}

/// From stored numbers to meant ones.
struct Packing {
  double scale = 1, offset = 0;
  double wrap = 0;  ///< added to a negative number that stands for an unsigned one

  [[nodiscard]] double as_unsigned(double stored) const { return stored < 0 ? stored + wrap : stored; }
  [[nodiscard]] double unpack(double stored) const { return as_unsigned(stored) * scale + offset; }
};

struct Interval {
  double lower = -HUGE_VAL, upper = HUGE_VAL;
  [[nodiscard]] bool excludes(double value) const { return value < lower || value > upper; }
};

/// Some stored numbers from the start, the middle and the end. They are the same on every rank.
std::vector<double> some_stored(const Variable& variable) {
  constexpr Index kEach = 1 << 16;
  if (variable.size() <= 3 * kEach) return variable.stored(variable.all());
  Slab slab = variable.all();
  for (Index d = variable.rank() - 1, room = kEach; d >= 0; room /= slab.count[d--]) {
    slab.count[d] = std::min(slab.count[d], room);
  }
  std::vector<double> values;
  for (Index half = 0; half <= 2; ++half) {
    for (Index d = 0; d < variable.rank(); ++d) slab.start[d] = (variable.shape[d] - slab.count[d]) * half / 2;
    std::ranges::copy(variable.stored(slab), std::back_inserter(values));
  }
  return values;
}

/// What the netCDF library leaves in cells that were never written. That of bytes is an ordinary number too, so it
/// counts only if it stands apart from other values that are not just a mask's.
std::optional<double> default_fill(const Variable& variable, bool first_rules) {
  if (variable.storage != Storage::integer) return 9.9692099683868690e+36;
  const double range = std::ldexp(1.0, variable.bits), fill = variable.is_unsigned ? range - 1 : 1 - range / 2;
  if (first_rules && (variable.is_unsigned || variable.bits == 8)) return std::nullopt;
  if (variable.bits > 8) return fill;
  std::set<double> others;
  for (const double value : some_stored(variable)) others.insert(value);
  others.erase(fill);
  if (others.size() < 2 || lower_case(text_attribute(variable.attributes, "_Unsigned")) == "true") return std::nullopt;
  const double gap = std::max(*others.begin() - fill, fill - *others.rbegin());
  const double usual_gap = (*others.rbegin() - *others.begin()) / static_cast<double>(others.size() - 1);
  return gap > 4 * usual_gap ? std::optional(fill) : std::nullopt;
}

/// The stored values that mean "missing". They are compared as doubles: a NaN cast to an integer would mask zeros.
std::vector<double> fill_values(const Variable& variable, const Packing& packing, bool first_rules) {
  std::vector<double> fills = numbers_of(variable, "_FillValue", first_rules);
  const bool in_netcdf = variable.rank() > 0 && !variable.dimensions[0].empty();
  if (const auto fill = fills.empty() && in_netcdf ? default_fill(variable, first_rules) : std::nullopt) {
    fills.push_back(*fill);
  }
  std::ranges::copy(numbers_of(variable, "missing_value", first_rules), std::back_inserter(fills));
  if (variable.storage == Storage::integer && variable.bits == 64) fills.push_back(-0x1p63);  // NumPy's "not a time"
  for (double& fill : fills) {
    if (variable.storage == Storage::float32) fill = static_cast<float>(fill);
    if (!first_rules && fill >= packing.wrap / 2 && fill < packing.wrap) fill -= packing.wrap;
  }
  std::erase_if(fills, [](double fill) { return std::isnan(fill); });
  return fills;
}

/// CF gives the valid range in stored numbers. Some archives give that of packed integers in the unpacked type and
/// units instead; this tells the two apart where the attribute's type does not.
bool is_in_stored_units(const Interval& valid, const Variable& variable, const Packing& packing,
                        const std::vector<double>& fills) {
  const double range = std::ldexp(1.0, variable.bits),
               lowest = variable.is_unsigned || packing.wrap > 0 ? 0 : -range / 2;
  const auto [least, most] = std::minmax({lowest * packing.scale, (lowest + range) * packing.scale});
  bool beyond_unpacked = false;
  for (const double end : {valid.lower, valid.upper}) {
    if (std::isinf(end)) continue;
    if (end != std::round(end) || Interval{lowest, lowest + range}.excludes(end)) return false;
    beyond_unpacked = beyond_unpacked || Interval{least, most}.excludes(end - packing.offset);
  }
  Index balance = 0;
  for (const double value : beyond_unpacked ? some_stored(variable) : std::vector<double>()) {
    if (std::ranges::find(fills, value) == fills.end()) balance += valid.excludes(packing.as_unsigned(value)) ? -1 : 1;
  }
  return balance > 0;
}

/// In stored numbers, taken as unsigned where they are.
Interval valid_interval(const Variable& variable, const Packing& packing, const std::vector<double>& fills) {
  Interval valid;
  if (const std::vector<double> ends = numbers_of(variable, "valid_range"); ends.size() == 2) {
    valid = {ends[0], ends[1]};
  } else {
    for (const double end : numbers_of(variable, "valid_min")) valid.lower = end;
    for (const double end : numbers_of(variable, "valid_max")) valid.upper = end;
  }
  const auto reals = variable.attributes.texts.find(kRealAttributes);
  const bool real =
      reals != variable.attributes.texts.end() &&
      std::ranges::any_of(reals->second, [](const std::string& name) { return name.starts_with("valid_"); });
  const bool packed = variable.storage == Storage::integer && (packing.scale != 1 || packing.offset != 0);
  if (packed && real && !is_in_stored_units(valid, variable, packing, fills)) {
    const auto [lower, upper] =
        std::minmax({(valid.lower - packing.offset) / packing.scale, (valid.upper - packing.offset) / packing.scale});
    return {lower - 0.5, upper + 0.5};  // packing rounds
  }
  for (double* end : {&valid.lower, &valid.upper}) {
    if (variable.storage == Storage::float32) *end = static_cast<float>(*end);
  }
  if (valid.upper < 0 || (valid.lower < 0 && std::isinf(valid.upper))) {
    valid = {packing.as_unsigned(valid.lower), packing.as_unsigned(valid.upper)};
  }
  return valid.lower <= valid.upper ? valid : Interval();
}

}  // namespace

void unpack_values(Variable& variable, bool first_rules) {
  variable.stored = variable.numbers;
  Packing packing;
  for (const auto& [name, target] : {std::pair("scale_factor", &packing.scale), {"add_offset", &packing.offset}}) {
    if (const std::vector<double> numbers = numbers_of(variable, name, first_rules); !numbers.empty())
      *target = numbers[0];
  }
  if (lower_case(text_attribute(variable.attributes, "_Unsigned")) == "true" && variable.storage == Storage::integer &&
      !variable.is_unsigned) {
    packing.wrap = std::ldexp(1.0, variable.bits);
  }
  const std::vector<double> fills = fill_values(variable, packing, first_rules);
  const bool is_coordinate = variable.dimensions == std::vector{variable.name};  // which may miss no value
  const Interval valid = first_rules || is_coordinate ? Interval() : valid_interval(variable, packing, fills);
  const bool unpacked = packing.scale == 1 && packing.offset == 0 && packing.wrap == 0;
  if (fills.empty() && unpacked && std::isinf(valid.lower) && std::isinf(valid.upper)) return;
  convert_numbers(variable, [=](double value) {
    const bool missing = std::ranges::find(fills, value) != fills.end() || valid.excludes(packing.as_unsigned(value));
    return missing ? std::numeric_limits<double>::quiet_NaN() : packing.unpack(value);
  });
}

}  // namespace ggpcm::io
