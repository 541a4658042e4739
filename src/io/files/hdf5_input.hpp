#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ggpcm/data/record.hpp"
#include "io/files/variable.hpp"

namespace ggpcm::io {

/// Whether the file has HDF5's signature, at its start or after a user block such as MATLAB's.
[[nodiscard]] bool is_hdf5(const File& file);

/// An HDF5 file that this rank reads by itself. Every failure is an InputError that names the file.
class Hdf5Input {
 public:
  explicit Hdf5Input(const std::string& path);

  enum class Kind { missing, group, dataset };
  [[nodiscard]] Kind kind(const std::string& object) const;
  /// The names in a group: in order of creation if the file records it, else alphabetical.
  [[nodiscard]] std::vector<std::string> children(const std::string& group) const;
  /// The numeric and text attributes.
  [[nodiscard]] Record attributes(const std::string& object) const;
  /// The dataset as one variable called `name`, or, if it is compound, one per member, called by the member's name.
  /// Values that are neither numbers nor text give none. The variables keep the file open.
  [[nodiscard]] std::vector<Variable> variables(const std::string& dataset, const std::string& name) const;

 private:
  struct Open;
  std::shared_ptr<const Open> open_;
};

}  // namespace ggpcm::io
