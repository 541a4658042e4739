#pragma once

#include <map>
#include <string>
#include <vector>

#include "ggpcm/parallel/communicator.hpp"

namespace ggpcm {

/// A small array on named dimensions. One named after its only dimension is that dimension's coordinate.
struct NamedArray {
  std::string name;
  std::vector<std::string> dimensions;
  std::vector<Index> shape;
  std::vector<double> values;       ///< last dimension fastest
  std::vector<std::string> labels;  ///< instead of values, for text on one dimension
  std::string units;
};

/// Writes the root's arrays and text attributes as NetCDF-4, under a temporary name that is then renamed. Collective.
void write_array_file(const Communicator& comm, const std::string& path, const std::vector<NamedArray>& arrays,
                      const std::map<std::string, std::string>& attributes);

}  // namespace ggpcm
