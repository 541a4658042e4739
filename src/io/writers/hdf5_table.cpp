#include <algorithm>
#include <cmath>
#include <limits>

#include "io/files/hdf5_output.hpp"
#include "io/text/cells.hpp"
#include "io/writers/streamed_table.hpp"

namespace ggpcm::io {
namespace {

Record attributes_of(const Column& column) {
  Record attributes;
  if (column.is_date) {
    attributes.put("units", std::string("seconds since 1970-01-01 00:00:00"));
    attributes.put("calendar", std::string("proleptic_gregorian"));
  } else if (!column.units.empty()) {
    attributes.put("units", column.units);
  }
  if (netcdf_name(column.name) != column.name) attributes.put("long_name", column.name);
  return attributes;
}

/// The labels as numbers, if every one of them is a number's usual spelling.
std::optional<std::vector<double>> as_numbers(const std::vector<std::string>& labels) {
  std::vector<double> numbers;
  for (const std::string& label : labels) {
    const std::optional<double> number = parse_number(label);
    if (!number || format_number(*number) != label) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

/// Whether the values that the input file stored still describe the dimension, which a caller may have changed.
bool stored_values_match(const Dimension& dimension) {
  if (!dimension.attributes.has("stored")) return false;
  const std::vector<double> decoded = dimension.attributes.numbers("decoded_ends");
  return dimension.attributes.matrix("stored").size() == std::ssize(dimension.coordinates) &&
         decoded == std::vector{dimension.coordinates.front(), dimension.coordinates.back()};
}

/// Gives a coordinate the values, type and attributes that it had in the input file.
void restore(OutputDataset& dataset, const Record& original) {
  dataset.values = original.numbers("stored");
  dataset.storage = static_cast<Storage>(original.integer("storage"));
  dataset.attributes = original.part("file");
}

OutputDataset coordinate_variable(const Dimension& dimension, const Schema& schema) {
  const std::string name = netcdf_name(dimension.column.name);
  OutputDataset dataset{name, {std::ssize(dimension.coordinates)}, {name}, dimension.coordinates};
  dataset.attributes = attributes_of(dimension.column);
  if (stored_values_match(dimension)) {
    restore(dataset, dimension.attributes);
  } else if (dimension.role == Dimension::Role::replicate) {
    for (const double index : dimension.coordinates) {
      dataset.labels.push_back(schema.replicates.at(static_cast<std::size_t>(index)));
    }
    const auto numbers = as_numbers(dataset.labels);
    dataset.values = numbers.value_or(std::vector<double>());
    const bool whole = std::ranges::all_of(dataset.values, [](double value) { return value == std::round(value); });
    dataset.storage = !numbers ? Storage::text : whole ? Storage::integer : Storage::float64;
  }
  return dataset;
}

/// A grid's fields lie on its dimensions. A list's fields and inputs lie on one dimension, "point".
class Hdf5Table final : public StreamedTable {
 public:
  Hdf5Table(const Communicator& comm, const OutputPlan& plan, const Record& save_point)
      : StreamedTable(comm, plan, save_point), replicate_numbers_(as_numbers(plan.places.replicates)) {
    if (!save_point.empty()) return;
    Record attributes;
    attributes.put("ggpcm_content", plan.content);
    attributes.put("source", std::string("ggpcm " GGPCM_VERSION));
    for (const Column& input : plan.places.inputs) attributes.texts["ggpcm_inputs"].push_back(netcdf_name(input.name));
    if (has_replicates()) attributes.put("ggpcm_replicate", netcdf_name(plan.places.replicate_name));
    positions_ = lay_out_hdf5(comm, staged_, datasets(), attributes);
  }

 private:
  [[nodiscard]] bool is_list() const { return plan_.places.grid.empty(); }
  [[nodiscard]] bool has_replicates() const { return !plan_.places.replicate_name.empty(); }

  [[nodiscard]] std::vector<OutputDataset> datasets() const {
    std::vector<OutputDataset> datasets;
    OutputDataset column{.streamed = true};
    const auto add = [&](const Column& described) -> Record& {
      column.name = netcdf_name(described.name);
      column.attributes = attributes_of(described);
      return datasets.emplace_back(column).attributes;
    };
    for (const Dimension& dimension : plan_.places.grid) {
      datasets.push_back(coordinate_variable(dimension, plan_.places));
      column.dimensions.push_back(datasets.back().name);
      column.shape.push_back(datasets.back().shape[0]);
    }
    if (is_list()) {
      const std::vector<std::string> names = column_names(plan_);
      std::string point = "point";
      while (std::ranges::find(names, point) != names.end()) point += '_';
      column.dimensions = {point};
      column.shape = {plan_.rows};
      if (has_replicates()) {
        Record& attributes = add({plan_.places.replicate_name});
        if (!replicate_numbers_) attributes.texts["ggpcm_labels"] = plan_.places.replicates;
      }
      for (const Column& input : plan_.places.inputs) add(input);
    }
    if (element_count(column.shape) != plan_.rows) throw std::logic_error("an output's rows do not fill its grid");
    std::string scalars;  // the coordinates at which the grid was cut from a larger one
    const Record fixed = is_list() ? Record() : plan_.places.grid[0].attributes.part("fixed");
    for (const std::string& name : fixed.empty() ? std::vector<std::string>() : fixed.list("names")) {
      if (std::ranges::find(plan_.fields, name, &Column::name) != plan_.fields.end()) continue;
      restore(datasets.emplace_back(OutputDataset{name}), fixed.part(name));
      scalars += (scalars.empty() ? "" : " ") + name;
    }
    for (const Column& field : plan_.fields) {
      Record& attributes = add(field);
      attributes.put("_FillValue", std::numeric_limits<double>::quiet_NaN());
      if (!scalars.empty()) attributes.put("coordinates", scalars);
    }
    return datasets;
  }

  void write_rows(Index first, const Table& places, const RowMatrix& fields) override {
    comm_.together([&] {
      if (places.rows() == 0) return;
      auto start = positions_.begin();
      const auto write = [&](const Vector& values) {
        write_streamed(staged_.file(), *start++, first, elements(values));
      };
      if (is_list() && has_replicates()) {
        Vector values(places.rows());
        for (Index row = 0; row < places.rows(); ++row) {
          const int index = places.replicates.empty() ? 0 : places.replicates[row];
          values[row] = replicate_numbers_ ? replicate_numbers_->at(index) : index;
        }
        write(values);
      }
      for (Index i = 0; is_list() && i < places.inputs.cols(); ++i) write(places.inputs.col(i));
      for (Index i = 0; i < fields.cols(); ++i) write(fields.col(i));
    });
  }

  std::optional<std::vector<double>> replicate_numbers_;
};

}  // namespace

std::unique_ptr<TableWriter> create_hdf5_table(const Communicator& comm, const OutputPlan& plan,
                                               const Record& save_point) {
  return std::make_unique<Hdf5Table>(comm, plan, save_point);
}

}  // namespace ggpcm::io
