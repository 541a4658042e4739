#include "ggpcm/io/array_file.hpp"

#include <algorithm>

#include "io/files/hdf5_output.hpp"

namespace ggpcm {

io::OutputDataset io::dataset_of(const NamedArray& array) {
  OutputDataset dataset{netcdf_name(array.name), array.shape, {}, array.values, array.labels};
  for (const std::string& dimension : array.dimensions) dataset.dimensions.push_back(netcdf_name(dimension));
  if (!array.labels.empty()) dataset.storage = Storage::text;
  if (!array.units.empty()) dataset.attributes.put("units", array.units);
  return dataset;
}

void write_array_file(const Communicator& comm, const std::string& path, const std::vector<NamedArray>& arrays,
                      const std::map<std::string, std::string>& attributes) {
  std::vector<io::OutputDataset> datasets(arrays.size());
  std::ranges::transform(arrays, datasets.begin(), io::dataset_of);
  Record file_attributes;
  for (const auto& [name, text] : attributes) file_attributes.put(name, text);
  io::StagedFile staged(comm, path);
  io::lay_out_hdf5(comm, staged, datasets, file_attributes);
  staged.commit();
}

}  // namespace ggpcm
