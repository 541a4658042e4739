#include "jobs/matching.hpp"

#include <fmt/format.h>

#include <limits>

#include "jobs/text.hpp"

namespace ggpcm {
namespace {

using Names = std::vector<std::string>;

std::vector<int> match(const Names& file, const Names& model, bool by_name_alone) {
  std::vector<int> columns(model.size());
  std::ranges::transform(model, columns.begin(), [&](const std::string& name) { return position_of(file, name); });
  // Unmatched names pair up in order, if there are as many on each side.
  std::vector<int> spare;
  for (int c = 0; c < std::ssize(file); ++c) {
    if (position_of(model, file[c]) < 0) spare.push_back(c);
  }
  if (by_name_alone || std::ranges::count(columns, -1) != std::ssize(spare)) return columns;
  auto next = spare.begin();
  for (int& column : columns) {
    if (column < 0) column = *next++;
  }
  return columns;
}

std::vector<int> match_columns(Log& log, const std::vector<Column>& file, const std::vector<Column>& model,
                               const std::string& file_name, bool by_name_alone = false) {
  std::vector<int> columns = match(names_of(file), names_of(model), by_name_alone);
  for (std::size_t c = 0; c < model.size(); ++c) {
    if (columns[c] < 0) continue;
    const Column& found = file[columns[c]];
    if (found.name != model[c].name)
      log.note(fmt::format("taking '{}' for the model's '{}'", found.name, model[c].name));
    if (found.is_date != model[c].is_date) {
      throw InputError(fmt::format("'{}' holds {} in {}, but {} in the model", found.name,
                                   found.is_date ? "dates" : "numbers", file_name,
                                   found.is_date ? "numbers" : "dates"));
    }
    if (!found.is_date && !found.units.empty() && !model[c].units.empty() && found.units != model[c].units) {
      log.warn(fmt::format("'{}' is in '{}' in {}, but in '{}' in the model; nothing is converted", found.name,
                           found.units, file_name, model[c].units));
    }
  }
  return columns;
}

void require_all(const std::vector<int>& columns, const std::vector<Column>& model, const char* kind,
                 const std::string& file_name) {
  for (std::size_t c = 0; c < model.size(); ++c) {
    if (columns[c] < 0) throw InputError(fmt::format("{} lacks the model's {} '{}'", file_name, kind, model[c].name));
  }
}

RowMatrix pick(const RowMatrix& from, Index rows, const std::vector<int>& columns, double absent) {
  RowMatrix picked = RowMatrix::Constant(rows, std::ssize(columns), absent);
  for (Index c = 0; c < picked.cols(); ++c) {
    if (columns[c] >= 0) picked.col(c) = from.col(columns[c]);
  }
  return picked;
}

}  // namespace

DataSource source_like_training(const Communicator& comm, const SavedModel& model, DataSource source) {
  const Names present = names_in_file(comm, source.path);
  // "name[2]" is a column of the dataset "name".
  const auto has = [&](const std::string& name) {
    return position_of(present, name) >= 0 || position_of(present, name.substr(0, name.rfind('['))) >= 0;
  };
  const auto inherit = [](Names& list, const Names& from, const auto& keep) {
    if (list.empty()) std::ranges::copy_if(from, std::back_inserter(list), keep);
  };
  const DataSource& training = model.source;
  if (source.inputs.empty()) source.inputs = names_of(model.schema.inputs);
  if (source.covariates.empty()) source.covariates = names_of(model.schema.covariates);
  if (source.replicate.empty() && has(model.schema.replicate_name)) source.replicate = model.schema.replicate_name;
  inherit(source.step, training.step, [&](const std::string& item) { return has(key_of(item)); });
  if (source.inputs_only) return source;

  if (source.output_dim.empty() && has(training.output_dim)) source.output_dim = training.output_dim;
  inherit(source.outputs, source.output_dim.empty() ? names_of(model.schema.outputs) : training.outputs, has);
  if (source.outputs.empty() && source.output_dim.empty() && training.output_dim.empty()) {
    throw InputError(fmt::format("'{}' has none of the model's outputs ({}); name its own with --outputs", source.path,
                                 fmt::join(names_of(model.schema.outputs), ", ")));
  }
  inherit(source.noise_sd, training.noise_sd, [&](const std::string& item) {
    return has(value_of(item)) && (source.outputs.empty() || position_of(source.outputs, key_of(item)) >= 0);
  });
  return source;
}

Matching::Matching(Log& log, const Schema& file, const Schema& model, const Names& replicates,
                   const std::string& file_name, bool labelled_outputs)
    : schema_{model.inputs, model.outputs, model.covariates, file.replicate_name, replicates},
      inputs_(match_columns(log, file.inputs, model.inputs, file_name)),
      outputs_(match_columns(log, file.outputs, model.outputs, file_name, labelled_outputs)),
      covariates_(match_columns(log, file.covariates, model.covariates, file_name)) {
  require_all(inputs_, model.inputs, "input", file_name);
  require_all(covariates_, model.covariates, "covariate", file_name);
  if (file.inputs.size() > model.inputs.size()) {
    throw InputError(fmt::format("{} has the inputs {}, but the model has {}; fix the others with --select", file_name,
                                 fmt::join(names_of(file.inputs), ", "), fmt::join(names_of(model.inputs), ", ")));
  }
  for (int c = 0; c < std::ssize(file.outputs); ++c) {
    if (std::ranges::find(outputs_, c) != outputs_.end()) continue;
    log.warn(fmt::format("'{}' in {} is not an output of the model, and is ignored", file.outputs[c].name, file_name));
  }
  if (file.replicates.empty() && replicates.size() > 1) {
    throw InputError(
        fmt::format("{} must say which trial each row belongs to: give it a column '{}', or name one with "
                    "--replicate",
                    file_name, model.replicate_name));
  }
  int unknown = 0;
  for (const std::string& label : file.replicates) {
    const int known = position_of(replicates, label);
    replicates_.push_back(known >= 0 ? known : std::max(1, static_cast<int>(replicates.size())) + unknown++);
  }
  if (unknown > 0) {
    log.warn(
        fmt::format("{} of the trials in {} have no data to condition on, so they get the prior", unknown, file_name));
  }
}

Table Matching::apply(const Table& table) const {
  constexpr double kUnobserved = std::numeric_limits<double>::quiet_NaN();
  const Index rows = table.rows();
  Table matched{schema_, pick(table.inputs, rows, inputs_, 0), RowMatrix(rows, 0), RowMatrix(rows, 0),
                pick(table.covariates, rows, covariates_, 0)};
  if (table.outputs.cols() > 0) matched.outputs = pick(table.outputs, rows, outputs_, kUnobserved);
  if (table.noise_sd.cols() > 0) matched.noise_sd = pick(table.noise_sd, rows, outputs_, 0);
  for (const int label : table.replicates) matched.replicates.push_back(replicates_[label]);
  return matched;
}

}  // namespace ggpcm
