#include "jobs/prediction_fields.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>

namespace ggpcm {

PredictionFields::PredictionFields(const SavedModel& model, const PredictOptions& options) : scaling_(model.scaling) {
  // A log-normal mean needs the variance too.
  if (options.mean_only && !scaling_.log) moments_ = Moments::mean;
  if (options.covariance) moments_ = Moments::covariance;
  std::vector<int> outputs;
  for (const OutputScale& output : scaling_.outputs) {
    if (output.count > 0) outputs.push_back(output.column);
  }
  for (const int output : outputs) {
    const Column& column = model.schema.outputs[output];
    const auto add = [&](const char* suffix, double (*of)(const Marginal&)) {
      statistics_.push_back({add_column(column.name + suffix, column.units), output, of});
    };
    add("_mean", [](const Marginal& m) { return m.mean(); });
    if (!options.mean_only) {
      add("_sd", [](const Marginal& m) { return m.signal_sd(); });
      add("_obs_sd", [](const Marginal& m) { return m.observation_sd(); });
    }
    if (scaling_.log) add("_median", [](const Marginal& m) { return m.median(); });
    if (scaling_.log && !options.mean_only) {
      add("_lower", [](const Marginal& m) { return m.quantile(-kZ95); });
      add("_upper", [](const Marginal& m) { return m.quantile(kZ95); });
    }
    if (options.where.fill) observed_.emplace_back(add_column(column.name + "_observed", column.units), output);
  }
  for (std::size_t i = 0; i < outputs.size() && options.covariance; ++i) {
    for (std::size_t k = i + 1; k < outputs.size(); ++k) {
      const Column &first = model.schema.outputs[outputs[i]], &second = model.schema.outputs[outputs[k]];
      const bool units = !first.units.empty() && !second.units.empty();
      const Index field = add_column(fmt::format("{}_{}_cov", first.name, second.name),
                                     units ? fmt::format("({}) ({})", first.units, second.units) : "");
      covariances_.push_back({field, outputs[i], outputs[k]});
    }
  }
}

Index PredictionFields::add_column(const std::string& name, const std::string& units) {
  columns_.push_back({name, units});
  return std::ssize(columns_) - 1;
}

RowMatrix PredictionFields::values(const PlaceChunk& chunk, const Prediction& prediction) const {
  RowMatrix fields =
      RowMatrix::Constant(chunk.rows.rows(), std::ssize(columns_), std::numeric_limits<double>::quiet_NaN());
  std::vector<Marginal> marginals(scaling_.outputs.size());
  for (Index point = 0; point < std::ssize(chunk.wanted); ++point) {
    const Index row = chunk.wanted[point];
    const auto set = [&](Index field, double value) {
      if (!std::isfinite(value)) {
        throw NumericalError(
            fmt::format("'{}' came out as {} at ({})", columns_[field].name, value,
                        fmt::join(std::span(&chunk.rows.inputs(row, 0), chunk.rows.inputs.cols()), ", ")));
      }
      fields(row, field) = value;
    };
    for (int o = 0; o < std::ssize(marginals); ++o) marginals[o] = marginal_at(scaling_, prediction, point, o);
    for (const Statistic& statistic : statistics_) set(statistic.field, statistic.of(marginals[statistic.output]));
    for (const auto& [field, i, k] : covariances_) {
      const OutputScale &first = scaling_.outputs[i], &second = scaling_.outputs[k];
      const double c = first.slot < 0 || second.slot < 0
                           ? 0
                           : first.scale * second.scale *
                                 prediction.covariance(point, first.slot * prediction.mean.cols() + second.slot);
      set(field, scaling_.log ? marginals[i].mean() * marginals[k].mean() * std::expm1(c) : c);
    }
  }
  for (const auto& [field, output] : observed_) fields.col(field) = chunk.rows.outputs.col(output);
  return fields;
}

}  // namespace ggpcm
