#include "ggpcm/io/record_file.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <set>

#include "io/files/hdf5_input.hpp"
#include "io/files/hdf5_output.hpp"

namespace ggpcm {
namespace {

using namespace io;

const std::string kTableGroup = "embedded_table";
const std::string kSchemaGroup = kTableGroup + "/schema/";

/// Adds a dataset for each entry, under the entry's name. A name that HDF5 cannot take (it is also a group's, say) is
/// kept in the attribute "record_name" of a dataset with another name.
void add_entries(const Record& record, const std::string& prefix, std::vector<OutputDataset>& datasets) {
  std::set<std::string> taken{kTableGroup};
  const auto take_groups = [&](const auto& entries) {
    for (const auto& [name, value] : entries) {
      for (auto slash = name.find('/'); slash != name.npos; slash = name.find('/', slash + 1)) {
        taken.insert(name.substr(0, slash));
      }
    }
  };
  take_groups(record.matrices);
  take_groups(record.texts);
  const auto add = [&](const std::string& name) -> OutputDataset& {
    const std::string path = '/' + name + '/';
    const bool plain = path.find("//") == path.npos && path.find("/./") == path.npos &&
                       !name.starts_with(kTableGroup + '/') && taken.insert(name).second;
    OutputDataset dataset{prefix + (plain ? name : fmt::format("{}#{}", netcdf_name(name), datasets.size()))};
    if (!plain) dataset.attributes.put("record_name", name);
    return datasets.emplace_back(std::move(dataset));
  };
  for (const auto& [name, matrix] : record.matrices) {
    OutputDataset& dataset = add(name);
    if (matrix.size() != 1) dataset.shape.push_back(matrix.rows());
    if (matrix.cols() != 1) dataset.shape.push_back(matrix.cols());
    dataset.values.resize(matrix.size());
    Eigen::Map<RowMatrix>(dataset.values.data(), matrix.rows(), matrix.cols()) = matrix;
  }
  for (const auto& [name, texts] : record.texts) {
    OutputDataset& dataset = add(name);
    if (texts.size() != 1) dataset.shape.push_back(std::ssize(texts));
    dataset.labels = texts;
    dataset.storage = Storage::text;
  }
}

[[noreturn]] void damaged(const std::string& path, const std::string& name) {
  throw InputError(fmt::format("'{}' is damaged: '{}' is missing or has the wrong shape", path, name));
}

Variable only_variable(const Hdf5Input& file, const std::string& path, const std::string& dataset) {
  std::vector<Variable> variables = file.variables(dataset, dataset);
  if (variables.size() != 1 || variables[0].rank() > 2) damaged(path, dataset);
  return std::move(variables[0]);
}

/// Reads every dataset in the group `root` + `prefix` and below.
void read_entries(const Hdf5Input& file, const std::string& path, const std::string& root, const std::string& prefix,
                  Record& record) {
  const std::string group = root + prefix;
  for (const std::string& child : file.children(group)) {
    if (group == "/" && child == kTableGroup) continue;
    if (file.kind(group + child) == Hdf5Input::Kind::group) {
      read_entries(file, path, root, prefix + child + '/', record);
      continue;
    }
    const Variable variable = only_variable(file, path, group + child);
    const std::string name =
        variable.attributes.has("record_name") ? variable.attributes.text("record_name") : prefix + child;
    if (variable.is_text()) {
      record.texts[name] = variable.texts(variable.all());
      continue;
    }
    const std::vector<double> values = variable.numbers(variable.all());
    record.matrices[name] = Eigen::Map<const RowMatrix>(values.data(), variable.rank() > 0 ? variable.shape[0] : 1,
                                                        variable.rank() > 1 ? variable.shape[1] : 1);
  }
}

bool has_record(const std::string& path) {
  return is_hdf5(File(path, File::Mode::read)) &&
         text_attribute(Hdf5Input(path).attributes("/"), "ggpcm_content") == "model";
}

Hdf5Input open_record_file(const std::string& path) {
  if (!has_record(path)) throw InputError(fmt::format("'{}' is not a model file; `ggpcm fit` makes one", path));
  return Hdf5Input(path);
}

}  // namespace

void write_record_file(const Communicator& comm, const std::string& path, const Record& record, const Table* table) {
  std::vector<OutputDataset> datasets;
  if (comm.is_root()) add_entries(record, "", datasets);
  RowMatrix replicates;
  std::vector<const RowMatrix*> parts;
  if (table != nullptr) {
    if (comm.is_root()) add_entries(table->schema.to_record(), kSchemaGroup, datasets);
    if (!table->replicates.empty()) {
      replicates = Eigen::Map<const Eigen::VectorXi>(table->replicates.data(), table->rows()).cast<double>();
    }
    const Index rows = comm.sum(table->rows());
    const auto add = [&](const char* name, const RowMatrix& part) {
      const Index columns = comm.max(static_cast<int>(part.cols()));
      datasets.push_back({.name = kTableGroup + '/' + name, .shape = {rows, columns}, .streamed = true});
      parts.push_back(&part);
    };
    add("inputs", table->inputs);
    add("outputs", table->outputs);
    add("noise_sd", table->noise_sd);
    add("covariates", table->covariates);
    add("replicates", replicates);
  }
  Record attributes;
  attributes.put("ggpcm_content", std::string("model"));
  StagedFile staged(comm, path);
  const std::vector<Offset> starts = lay_out_hdf5(comm, staged, datasets, attributes);
  const Index first_row = comm.offset(table != nullptr ? table->rows() : 0);
  comm.together([&] {
    for (std::size_t i = 0; i < parts.size(); ++i) {
      write_streamed(staged.file(), starts[i], first_row * parts[i]->cols(), elements(*parts[i]));
    }
  });
  staged.commit();
}

Record read_record_file(const Communicator& comm, const std::string& path) {
  Record record;
  comm.together([&] { read_entries(open_record_file(path), path, "/", "", record); });
  return record;
}

std::optional<Table> read_embedded_table(const Communicator& comm, const std::string& path) {
  std::optional<Table> table;
  comm.together([&] {
    const Hdf5Input file = open_record_file(path);
    if (file.kind(kTableGroup) == Hdf5Input::Kind::missing) return;
    Record schema;
    read_entries(file, path, kSchemaGroup, "", schema);
    const auto share = [&](const char* name) -> RowMatrix {
      const Variable variable = only_variable(file, path, kTableGroup + '/' + name);
      if (variable.rank() != 2 || variable.is_text()) damaged(path, variable.name);
      const Range rows = comm.share(variable.shape[0]);
      const std::vector<double> values = variable.numbers({{rows.begin, 0}, {rows.size(), variable.shape[1]}});
      return Eigen::Map<const RowMatrix>(values.data(), rows.size(), variable.shape[1]);
    };
    table =
        Table{Schema::from_record(schema), share("inputs"), share("outputs"), share("noise_sd"), share("covariates")};
    const RowMatrix replicates = share("replicates");
    for (const double replicate : elements(replicates)) table->replicates.push_back(static_cast<int>(replicate));
  });
  return table;
}

bool is_record_file(const Communicator& comm, const std::string& path) {
  bool found = false;
  comm.together([&] {
    std::error_code ignored;
    found = comm.is_root() && std::filesystem::is_regular_file(path, ignored) && has_record(path);
  });
  return comm.any(found);
}

}  // namespace ggpcm
