#pragma once

#include <string>
#include <utility>
#include <vector>

#include "ggpcm/data/table.hpp"

namespace ggpcm::io {

/// Splits an item "name=value" of the flag. Throws InputError if it is not of that form.
[[nodiscard]] std::pair<std::string, std::string> split_assignment(const std::string& item, const std::string& flag);

/// The values that --select lets through for one column or dimension: any that an item with its name covers.
class Selection {
 public:
  /// `rounding` is the relative rounding error of the stored numbers. Longitudes count round the globe, unless
  /// `first_rules`, which is DataSource's.
  Selection(const std::vector<std::string>& items, const Column& column, bool is_text, double rounding,
            bool first_rules = false);

  [[nodiscard]] bool accepts(double value) const;
  [[nodiscard]] bool accepts(const std::string& label) const;

 private:
  std::vector<std::pair<double, double>> intervals_;
  std::vector<std::string> labels_;
  bool wraps_;
};

/// The names that the items of a flag assign to, each once.
[[nodiscard]] std::vector<std::string> assigned_names(const std::vector<std::string>& items, const std::string& flag);

/// The order of labels: numbers by value, then text, in which runs of digits count by value ("ch2" before "ch10").
[[nodiscard]] bool label_less(const std::string& a, const std::string& b);

/// The output that `variable` gives at one label of --output-dim: the label if that is a name and the variable is the
/// only one, else "variable[label]".
[[nodiscard]] std::string output_name(const std::string& variable, const std::string& label, bool only_variable);

}  // namespace ggpcm::io
