#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ggpcm/io/table_reader.hpp"
#include "io/cf/conventions.hpp"

namespace ggpcm::io {

/// The relative rounding error of a variable's stored numbers.
[[nodiscard]] double rounding_of(const Variable& variable);

/// One dimension of a file's arrays, and the part of it that is selected.
class Axis {
 public:
  /// `coordinate` is the dimension's coordinate variable, or null. Then its coordinates count from 0, by --step or 1.
  Axis(std::string name, Index length, const Variable* coordinate, const DataSource& request);

  /// Keeps the indices at which a variable along this dimension passes --select.
  void select(const Variable& by, const DataSource& request);
  /// Reads the coordinates, and makes them exactly even if they are so within their rounding.
  void load_coordinates();

  [[nodiscard]] const std::string& name() const { return coordinate_.name; }
  /// The number of selected indices, and the place in the file of the i-th.
  [[nodiscard]] Index size() const { return indices_ ? std::ssize(*indices_) : length(); }
  [[nodiscard]] Index index(Index i) const { return indices_ ? (*indices_)[i] : i; }
  [[nodiscard]] Index length() const { return coordinate_.shape[0]; }
  [[nodiscard]] const Variable& coordinate() const { return coordinate_; }
  /// Whether neither the file nor --step gives it coordinates.
  [[nodiscard]] bool is_bare() const { return bare_; }

  /// The selected part, with what a writer needs to reproduce its coordinate variable.
  [[nodiscard]] Dimension dimension(Dimension::Role role) const;

  template <class Value>
  [[nodiscard]] std::vector<Value> selected(std::vector<Value> all) const {
    if (!indices_) return all;
    std::vector<Value> some;
    for (const Index i : *indices_) some.push_back(all[i]);
    return some;
  }

 private:
  Variable coordinate_;
  std::optional<std::vector<Index>> indices_;
  bool bare_ = false;
};

}  // namespace ggpcm::io
