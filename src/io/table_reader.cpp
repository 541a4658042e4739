#include "ggpcm/io/table_reader.hpp"

#include <fmt/format.h>

#include "io/readers/column_source.hpp"
#include "io/text/csv_layout.hpp"

namespace ggpcm {
namespace {

using namespace io;

}  // namespace

Record DataSource::to_record() const {
  Record record;
  record.texts = {{"path", {path}},
                  {"inputs", inputs},
                  {"outputs", outputs},
                  {"covariates", covariates},
                  {"noise_sd", noise_sd},
                  {"select", select},
                  {"step", step},
                  {"replicate", {replicate}},
                  {"output_dim", {output_dim}}};
  record.put("inputs_only", inputs_only ? 1.0 : 0.0);
  return record;
}

DataSource DataSource::from_record(const Record& record) {
  return {record.text("path"),       record.list("inputs"),
          record.list("outputs"),    record.list("covariates"),
          record.list("noise_sd"),   record.list("select"),
          record.list("step"),       record.text("replicate"),
          record.text("output_dim"), record.number("inputs_only") != 0};
}

std::unique_ptr<TableReader> open_table(const Communicator& comm, Log& log, const DataSource& source) {
  return assign_roles(comm, log, open_csv(comm, log, source.path, source.inputs), source);
}

Table read_table(const Communicator& comm, Log& log, const DataSource& source) {
  const std::unique_ptr<TableReader> reader = open_table(comm, log, source);
  return reader->read({0, reader->rows()});
}

std::vector<std::string> names_in_file(const Communicator& comm, const std::string& path) {
  std::vector<std::string> names;
  comm.together([&] { names = find_csv_layout(File(path, File::Mode::read), {}).names; });
  return names;
}

std::vector<std::string> describe_file(const Communicator& comm, const std::string& path) {
  Log quiet;
  const std::unique_ptr<ColumnSource> table = open_csv(comm, quiet, path, {});
  std::vector<std::string> lines{fmt::format("CSV table of {} rows", table->rows)};
  for (const SourceColumn& column : table->columns) {
    lines.push_back(fmt::format("  {}: {}{}{}", column.column.name,
                                column.is_text          ? "text"
                                : column.column.is_date ? "dates"
                                                        : "numbers",
                                column.column.units.empty() ? "" : " in " + column.column.units,
                                column.may_be_missing ? ", some missing" : ""));
    if (!column.is_text && !column.problem.empty()) lines.push_back("    " + column.problem);
  }
  return lines;
}

}  // namespace ggpcm
