#include "jobs/kernel_file.hpp"

#include <fmt/core.h>

namespace ggpcm {

void KernelFile::add(const NamedArray& array) { datasets_.push_back(io::dataset_of(array)); }

void KernelFile::declare(const std::string& name, const KernelGrid& grid, bool pairs, const std::string& units) {
  NamedArray array{name, grid.dimensions, grid.shape, {}, {}, units};
  array.dimensions.emplace_back("output");
  if (pairs) array.dimensions.emplace_back("other_output");
  array.shape.resize(array.dimensions.size(), outputs_);
  add(array);
  datasets_.back().streamed = true;
}

void KernelFile::declare_band(const std::string& name, const KernelGrid& grid, bool pairs, const std::string& units) {
  for (const char* suffix : {"", "_lower", "_upper"}) declare(name + suffix, grid, pairs, units);
}

void KernelFile::lay_out(const std::map<std::string, std::string>& attributes) {
  Record record;
  for (const auto& [name, text] : attributes) record.put(name, text);
  const std::vector<io::Offset> starts = io::lay_out_hdf5(comm_, staged_, datasets_, record);
  for (auto start = starts.begin(); const io::OutputDataset& dataset : datasets_) {
    if (dataset.streamed) starts_[dataset.name] = *start++;
  }
}

void KernelFile::write(const std::string& name, Index first, RowMatrix rows, const Vector& factors) const {
  if (factors.size() > 0) rows.array().rowwise() *= factors.transpose().array();
  if (!rows.allFinite()) throw NumericalError(fmt::format("the kernel's '{}' is not finite", name));
  io::write_streamed(staged_.file(), starts_.at(name), first * rows.cols(), elements(rows));
}

void KernelFile::write_band(const std::string& name, Index first, const Band& band, const Vector& factors) const {
  write(name, first, band.estimate, factors);
  write(name + "_lower", first, band.lower, factors);
  write(name + "_upper", first, band.upper, factors);
}

}  // namespace ggpcm
