#include "ggpcm/io/table_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "ggpcm/io/record_file.hpp"
#include "ggpcm/parallel/profile.hpp"
#include "io/arrays/array_source.hpp"
#include "io/arrays/axis.hpp"
#include "io/text/csv_layout.hpp"

namespace ggpcm {
namespace {

using namespace io;

/// The file's arrays, or nothing if it is a text file. Collective.
std::optional<ArrayGroup> arrays_in(const Communicator& comm, const std::string& text, bool nested) {
  std::optional<ArrayGroup> group;
  comm.together([&] {
    const DataPath path(text);
    if (holds_arrays(File(path.file, File::Mode::read))) {
      group = open_arrays(path, nested);
    } else if (!path.group.empty()) {
      throw InputError(fmt::format("'{}' is not an HDF5 file, so it has no group '{}'", path.file, path.group));
    }
  });
  return group;
}

bool names_a_group(const DataSource& source) {
  const auto any_has_slash = [](const std::vector<std::string>& names) {
    return std::ranges::any_of(names, [](const std::string& name) { return name.find('/') != name.npos; });
  };
  return std::ranges::any_of(std::vector{source.inputs,
                                         source.outputs,
                                         source.covariates,
                                         source.noise_sd,
                                         source.select,
                                         {source.replicate, source.output_dim}},
                             any_has_slash);
}

std::string kind_of(const Column& column, bool is_text) {
  return is_text ? "text" : column.is_date ? "dates" : column.units.empty() ? "numbers" : "numbers in " + column.units;
}

std::string describe(const Variable& variable) {
  std::vector<std::string> sides;
  for (Index d = 0; d < variable.rank(); ++d) {
    const std::string& name = variable.dimensions[d];
    sides.push_back(name.empty() ? std::to_string(variable.shape[d]) : fmt::format("{} {}", name, variable.shape[d]));
  }
  if (!variable.problem.empty()) return fmt::format("  {} {}", variable.name, variable.problem);
  std::string line = fmt::format("  {} ({}): {}", variable.name, fmt::join(sides, " x "),
                                 kind_of(column_of(variable), variable.is_text()));
  if (variable.dimensions == std::vector{variable.name} && variable.size() > 0) {
    line += fmt::format(", from {} to {}", read_labels(variable, {{0}, {1}})[0],
                        read_labels(variable, {{variable.size() - 1}, {1}})[0]);
  }
  return line;
}

}  // namespace

std::unique_ptr<TableReader> open_table(const Communicator& comm, Log& log, const DataSource& source) {
  const PhaseTimer timer("read");
  if (is_record_file(comm, source.path)) throw InputError(fmt::format("'{}' is a model file, not data", source.path));
  DataSource request = source;
  std::unique_ptr<ColumnSource> columns;
  if (std::optional<ArrayGroup> arrays = arrays_in(comm, source.path, names_a_group(source))) {
    comm.together([&] { columns = columns_of_arrays(std::move(*arrays), request, log); });
  } else if (!source.step.empty()) {
    throw InputError(fmt::format("--step spaces a dimension of a gridded file, and '{}' is a CSV table", source.path));
  } else {
    columns = open_csv(comm, log, source.path, source.inputs);
  }
  return assign_roles(comm, log, std::move(columns), request);
}

Table read_table(const Communicator& comm, Log& log, const DataSource& source) {
  const std::unique_ptr<TableReader> reader = open_table(comm, log, source);
  return reader->read({0, reader->rows()});
}

std::vector<std::string> names_in_file(const Communicator& comm, const std::string& path) {
  std::vector<std::string> names;
  const std::optional<ArrayGroup> arrays = arrays_in(comm, path, true);
  if (!arrays) {
    comm.together([&] { names = find_csv_layout(File(path, File::Mode::read), {}).names; });
    for (std::size_t j = 0; j < names.size(); ++j) names[j] = column_name(names[j], j);
    return names;
  }
  for (const Variable& variable : arrays->variables) {
    names.push_back(variable.name);
    for (Index d = 0; d < variable.rank(); ++d) {
      names.push_back(variable.dimensions[d].empty() ? fmt::format("dim_{}", d) : variable.dimensions[d]);
    }
  }
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

std::vector<std::string> describe_file(const Communicator& comm, const std::string& path) {
  std::vector<std::string> lines;
  if (const std::optional<ArrayGroup> arrays = arrays_in(comm, path, false)) {
    lines.push_back(arrays->format + " file");
    comm.together([&] { std::ranges::transform(arrays->variables, std::back_inserter(lines), describe); });
    for (const std::string& group : arrays->subgroups) lines.push_back(fmt::format("  {}: a group", group));
    return lines;
  }
  Log quiet;
  const std::unique_ptr<ColumnSource> table = open_csv(comm, quiet, path, {});
  lines.push_back(fmt::format("CSV table of {} rows", table->rows));
  for (const SourceColumn& column : table->columns) {
    lines.push_back(fmt::format("  {}: {}{}", column.column.name, kind_of(column.column, column.is_text),
                                column.may_be_missing ? ", some missing" : ""));
    if (!column.is_text && !column.problem.empty()) lines.push_back("    " + column.problem);
  }
  return lines;
}

}  // namespace ggpcm
