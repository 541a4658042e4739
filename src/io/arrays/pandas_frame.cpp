#include "io/arrays/pandas_frame.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "ggpcm/parallel/errors.hpp"
#include "io/cf/time_units.hpp"
#include "io/text/pickle.hpp"

namespace ggpcm::io {
namespace {

/// Turns counts since 1970 into dates if the NumPy type is a datetime, as in "datetime64[us]".
void apply_type(Variable& variable, const std::string& type) {
  variable.attributes = {};
  if (type == "bool") variable.auxiliary = true;
  const bool is_date = type.starts_with("datetime64");
  if (variable.is_text() || (!is_date && !type.starts_with("timedelta64"))) return;
  const auto has = [&](std::string_view unit) { return type.find(unit) != type.npos; };
  const TimeEncoding encoding{has("[s") ? 1 : has("[ms") ? 1e-3 : has("[us") ? 1e-6 : 1e-9};
  convert_numbers(variable, [=](double count) {
    return count == -0x1p63 ? std::numeric_limits<double>::quiet_NaN() : encoding.decode(count);
  });
  variable.storage = Storage::float64;
  variable.is_date = is_date;
  if (!is_date) variable.attributes.put("units", std::string("s"));
}

/// pandas stores the name None as its pickle.
std::string name_or(const Record& attributes, const std::string& unnamed) {
  const std::string name = text_attribute(attributes, "name");
  return name.empty() || name == "N." ? unnamed : name;
}

class Frame {
 public:
  Frame(const Hdf5Input& file, const std::string& path, const std::string& group)
      : file_(file), path_(path), group_(group), attributes_(file.attributes(group)) {}

  std::vector<Variable> variables() && {
    const std::string type = text_attribute(attributes_, "pandas_type");
    if (type == "frame") {
      read_fixed_frame();
    } else if (type == "series") {
      add_fixed_index("index");
      add_fixed_block("values", {name_or(attributes_, "values")});
    } else if (type.ends_with("_table")) {
      read_table();
    } else {
      unsupported("a " + type);
    }
    return std::move(variables_);
  }

 private:
  [[noreturn]] void unsupported(const std::string& what) const {
    throw InputError(
        fmt::format("'{}:{}' is {} from pandas, which cannot be read; save a plain DataFrame", path_, group_, what));
  }

  [[nodiscard]] Variable dataset(const std::string& name) const {
    std::vector<Variable> found = file_.variables(group_ + name, name);
    if (found.size() != 1 || found[0].rank() != 1) unsupported("a frame with Python objects in '" + name + "'");
    return std::move(found[0]);
  }

  void add_index(Variable index, const std::string& name, const std::string& type) {
    apply_type(index, type);
    index.name = name;
    index.auxiliary = true;
    variables_.push_back(std::move(index));
  }

  /// Adds the columns of an array of rows x names.
  void add_block(Variable block, const std::vector<std::string>& names, const std::string& type) {
    apply_type(block, type);
    if (block.rank() == 2 && block.shape[0] == 1 && names.size() == 1) block = slice(block, 0, 0);  // dates with a zone
    if (block.rank() > 2 || (block.rank() == 2 ? block.shape[1] : 1) != std::ssize(names))
      unsupported("an empty frame");
    for (Index k = 0; k < std::ssize(names); ++k) {
      variables_.push_back(block.rank() == 2 ? slice(block, 1, k) : block);
      variables_.back().name = names[k];
    }
  }

  void add_fixed_index(const std::string& key) {
    if (text_attribute(attributes_, key + "_variety") != "multi") {
      const Variable index = dataset(key);
      add_index(index, name_or(index.attributes, "index"), text_attribute(index.attributes, "kind"));
      return;
    }
    for (int level = 0; level < attributes_.integer(key + "_nlevels"); ++level) {
      Variable codes = dataset(fmt::format("{}_label{}", key, level));
      const Variable values = dataset(fmt::format("{}_level{}", key, level));
      look_up(codes, values);
      add_index(codes, name_or(values.attributes, fmt::format("level_{}", level)),
                text_attribute(values.attributes, "kind"));
    }
  }

  void add_fixed_block(const std::string& key, const std::vector<std::string>& names) {
    const std::vector<Variable> block = file_.variables(group_ + key, key);
    if (!block.empty()) return add_block(block[0], names, text_attribute(block[0].attributes, "value_type"));
    for (const std::string& name : names) {
      variables_.push_back({.name = name,
                            .storage = Storage::text,
                            .problem = "holds pickled Python objects; save the frame with format='table'"});
    }
  }

  void read_fixed_frame() {
    if (text_attribute(attributes_, "axis0_variety") == "multi") unsupported("a frame with several levels of columns");
    add_fixed_index("axis1");
    const auto labels = [&](const std::string& key) {
      const Variable items = dataset(key);
      return read_labels(items, items.all());
    };
    for (int block = 0; block < attributes_.integer("nblocks"); ++block) {
      add_fixed_block(fmt::format("block{}_values", block), labels(fmt::format("block{}_items", block)));
    }
    sort_as(labels("axis0"));
  }

  void read_table() {
    const std::vector<std::string> info = pickled_words(text_attribute(attributes_, "info"));
    const std::vector<std::string> levels = pickled_words(text_attribute(attributes_, "levels"));
    const auto named = std::ranges::find(info, "index_name");
    for (Variable& member : file_.variables(group_ + "table", "table")) {
      const Record attributes = member.attributes;
      const auto property = [&](const char* suffix) { return text_attribute(attributes, member.name + suffix); };
      if (member.name == "index") {
        add_index(member, info.end() - named > 1 ? named[1] : "index", property("_kind"));
        continue;
      }
      if (property("_meta") == "category") {
        const std::vector<Variable> meta = file_.variables(group_ + "meta/" + member.name + "/meta/table", "table");
        if (const Variable* categories = find_variable(meta, "values")) look_up(member, *categories);
      }
      add_block(member, pickled_words(property("_kind")), property("_dtype"));
      if (std::ranges::find(levels, member.name) != levels.end()) variables_.back().auxiliary = true;
    }
    sort_as(pickled_words(text_attribute(attributes_, "non_index_axes")));
  }

  /// pandas groups columns by type; this restores the frame's order, after its index.
  void sort_as(const std::vector<std::string>& names) {
    std::ranges::stable_sort(variables_, {}, [&](const Variable& variable) {
      return -(std::find(names.rbegin(), names.rend(), variable.name) - names.rbegin());
    });
  }

  const Hdf5Input& file_;
  std::string path_, group_;
  Record attributes_;
  std::vector<Variable> variables_;
};

}  // namespace

std::vector<Variable> pandas_variables(const Hdf5Input& file, const std::string& path, const std::string& group) {
  return Frame(file, path, group).variables();
}

}  // namespace ggpcm::io
