#include "io/arrays/conventions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <sstream>
#include <utility>

#include "ggpcm/parallel/errors.hpp"
#include "io/text/cells.hpp"
#include "io/text/dates.hpp"

namespace ggpcm::io {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// An attribute's numbers, also where they were written as text.
std::vector<double> numbers_of(const Variable& variable, const std::string& name) {
  if (variable.attributes.matrices.contains(name)) return variable.attributes.numbers(name);
  const std::optional<double> number = parse_number(text_attribute(variable.attributes, name));
  return number ? std::vector{*number} : std::vector<double>();
}

double number_or(const Variable& variable, const std::string& name, double absent) {
  const std::vector<double> numbers = numbers_of(variable, name);
  return numbers.empty() ? absent : numbers[0];
}

/// The stored values that mean "missing". They are compared as doubles: a NaN cast to an integer would mask zeros.
std::vector<double> fill_values(const Variable& variable) {
  std::vector<double> fills = numbers_of(variable, "_FillValue");
  const bool in_netcdf = variable.rank() > 0 && !variable.dimensions[0].empty();
  if (fills.empty() && in_netcdf) {  // what the library leaves in cells that were never written
    if (variable.storage != Storage::integer) fills.push_back(9.9692099683868690e+36);
    if (variable.storage == Storage::integer && variable.bits == 16) fills.push_back(-32767);
    if (variable.storage == Storage::integer && variable.bits == 32) fills.push_back(-2147483647);
  }
  for (const double value : numbers_of(variable, "missing_value")) fills.push_back(value);
  if (variable.storage == Storage::integer && variable.bits == 64) fills.push_back(-0x1p63);  // NumPy's "not a time"
  if (variable.storage == Storage::float32) {
    for (double& fill : fills) fill = static_cast<float>(fill);
  }
  std::erase_if(fills, [](double fill) { return std::isnan(fill); });
  return fills;
}

void decode_numbers(Variable& variable) {
  variable.stored = variable.numbers;
  const std::vector<double> fills = fill_values(variable);
  const double scale = number_or(variable, "scale_factor", 1), offset = number_or(variable, "add_offset", 0);
  const bool is_unsigned = lower_case(text_attribute(variable.attributes, "_Unsigned")) == "true";
  const double wrap = is_unsigned && variable.storage == Storage::integer ? std::ldexp(1.0, variable.bits) : 0;
  if (!fills.empty() || scale != 1 || offset != 0 || wrap != 0) {
    convert_numbers(variable, [=](double value) {
      return std::ranges::find(fills, value) != fills.end() ? kNaN
                                                            : (value < 0 ? value + wrap : value) * scale + offset;
    });
  }
  const auto time =
      parse_time_units(text_attribute(variable.attributes, "units"), text_attribute(variable.attributes, "calendar"));
  if (!time) return;
  variable.is_date = true;
  convert_numbers(variable, [encoding = *time](double value) { return encoding.decode(value); });
}

/// NetCDF-3 has no strings: it spells text out along a last dimension.
void join_characters(Variable& variable) {
  const Index length = variable.shape.back();
  variable.shape.pop_back();
  variable.dimensions.pop_back();
  variable.texts = [read = variable.texts, length](Slab slab) {
    std::vector<std::string> joined(element_count(slab.count));
    slab.start.push_back(0);
    slab.count.push_back(length);
    const std::vector<std::string> characters = read(slab);
    for (Index i = 0; i < std::ssize(characters); ++i)
      joined[i / length] += characters[i].empty() ? " " : characters[i];
    for (std::string& text : joined) text = std::string(trimmed(text));
    return joined;
  };
}

void parse_timestamps(Variable& variable, const std::string& path) {
  if (variable.rank() != 1 || variable.size() == 0 || !parse_date(variable.texts({{0}, {1}})[0])) return;
  variable.numbers = [read = std::exchange(variable.texts, nullptr), path, name = variable.name](const Slab& slab) {
    std::vector<double> seconds;
    for (const std::string& text : read(slab)) {
      const std::optional<double> date = parse_date(text);
      if (!date && !is_missing(text)) {
        throw InputError(fmt::format("'{}', index {}, column '{}': {} is not a date like the others", path,
                                     slab.start[0] + std::ssize(seconds), name, quoted_excerpt(text)));
      }
      seconds.push_back(date.value_or(kNaN));
    }
    return seconds;
  };
  variable.storage = Storage::float64;
  variable.is_date = true;
}

void apply_matlab_class(Variable& variable) {
  const std::string kind = text_attribute(variable.attributes, "MATLAB_class");
  if (kind == "logical") variable.auxiliary = true;
  if (kind == "char" || variable.attributes.has("MATLAB_empty") || variable.attributes.has("MATLAB_object_decode")) {
    variable.problem =
        fmt::format("is a MATLAB {} or empty, and only numeric arrays can be read; save its columns as such", kind);
  }
}

bool is_mask_or_flag(const Variable& variable) {
  const std::string name = lower_case(variable.name);
  return name.ends_with("mask") || name.starts_with("mask") || name == "lsm" ||
         variable.attributes.has("flag_meanings") ||
         text_attribute(variable.attributes, "standard_name").ends_with("_mask") ||
         text_attribute(variable.attributes, "dtype") == "bool";
}

}  // namespace

void apply_conventions(std::vector<Variable>& variables, const std::string& path) {
  std::set<std::string> referred_to;
  for (Variable& variable : variables) {
    for (const char* attribute : {"bounds", "coordinates", "ancillary_variables", "grid_mapping", "climatology"}) {
      std::istringstream words(text_attribute(variable.attributes, attribute));
      for (std::string word; words >> word;) referred_to.insert(word);
    }
    apply_matlab_class(variable);
    if (!variable.problem.empty()) continue;
    if (variable.is_text()) {
      if (variable.bits == 8 && variable.rank() > 1) join_characters(variable);
      parse_timestamps(variable, path);
    } else if (variable.attributes.texts.contains("ggpcm_labels")) {
      const std::vector<std::string>& labels = variable.attributes.list("ggpcm_labels");
      look_up(variable, {.storage = Storage::text, .texts = [&](const Slab&) { return labels; }});
    } else {
      decode_numbers(variable);
    }
  }
  for (Variable& variable : variables) {
    variable.auxiliary = variable.auxiliary || referred_to.contains(variable.name) || is_mask_or_flag(variable);
  }
}

void make_even_within(std::vector<double>& values, double rounding) {
  const Index steps = std::ssize(values) - 1;
  if (steps < 1) return;
  const double first = values.front(), span = values.back() - first;
  const auto even = [&](Index i) { return first + span * static_cast<double>(i) / static_cast<double>(steps); };
  // One skipped value moves some other by at least a quarter of a step, however coarse the rounding is.
  const double tolerance = std::min(rounding, 0.1 * std::abs(span) / static_cast<double>(steps));
  for (Index i = 0; i <= steps; ++i) {
    if (!(std::abs(values[i] - even(i)) <= tolerance)) return;
  }
  for (Index i = 1; i < steps; ++i) values[i] = even(i);
}

}  // namespace ggpcm::io
