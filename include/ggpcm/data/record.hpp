#pragma once

#include <map>
#include <string>
#include <vector>

#include "ggpcm/linalg/matrix.hpp"

namespace ggpcm {

/// Named matrices and lists of text: the form in which anything is saved. It is small, and the same on every rank.
/// A name may contain '/', which makes a group in a file. Asking for a missing name throws InputError.
struct Record {
  std::map<std::string, Matrix> matrices;
  std::map<std::string, std::vector<std::string>> texts;

  void put(const std::string& name, Matrix value) { matrices[name] = std::move(value); }
  void put(const std::string& name, double value) { matrices[name] = Matrix::Constant(1, 1, value); }
  void put(const std::string& name, const std::string& value) { texts[name] = {value}; }
  void put(const std::string& name, const std::vector<double>& values);
  /// Adds all of `part` under "name/".
  void put(const std::string& name, const Record& part);

  [[nodiscard]] bool empty() const { return matrices.empty() && texts.empty(); }
  [[nodiscard]] bool has(const std::string& name) const { return matrices.contains(name) || texts.contains(name); }
  [[nodiscard]] const Matrix& matrix(const std::string& name) const;
  [[nodiscard]] Vector vector(const std::string& name) const;
  [[nodiscard]] std::vector<double> numbers(const std::string& name) const;
  [[nodiscard]] double number(const std::string& name) const;
  [[nodiscard]] int integer(const std::string& name) const { return static_cast<int>(number(name)); }
  [[nodiscard]] const std::vector<std::string>& list(const std::string& name) const;
  [[nodiscard]] const std::string& text(const std::string& name) const;
  /// All that lies under "name/".
  [[nodiscard]] Record part(const std::string& name) const;
};

}  // namespace ggpcm
