#include "ggpcm/jobs/score.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "ggpcm/parallel/profile.hpp"
#include "io/rows/missing_codes.hpp"
#include "jobs/matching.hpp"

namespace ggpcm {
namespace {

constexpr double kUndefined = std::numeric_limits<double>::quiet_NaN();

/// The rows of Scorer's sums. A deviation is a value minus the training mean.
enum Sum { kCount, kSquaredError, kAbsoluteError, kDeviation, kSquaredDeviation, kLogDensity, kCrps, kCovered, kSums };

Scores mean_of(const std::vector<Scores>& outputs) {
  Scores mean{"mean"};
  for (const Scores& scores : outputs) mean.count += scores.count;
  for (const auto score : {&Scores::rmse, &Scores::mae, &Scores::smse_train, &Scores::smse_test, &Scores::log_density,
                           &Scores::crps, &Scores::coverage}) {
    int defined = 0;
    for (const Scores& scores : outputs) {
      if (std::isnan(scores.*score)) continue;
      mean.*score += scores.*score;
      ++defined;
    }
    mean.*score = defined > 0 ? mean.*score / defined : kUndefined;
  }
  return mean;
}

/// The rows with a value to score. Counts the values that cannot be scored for want of a covariate.
std::vector<Index> rows_to_score(const Scaling& scaling, const Table& table, Index& incomplete) {
  std::vector<Index> rows;
  for (Index row = 0; row < table.rows(); ++row) {
    if (table.outputs.row(row).array().isNaN().all()) continue;
    if (scaling.has_covariates(table, row)) {
      rows.push_back(row);
    } else {
      ++incomplete;
    }
  }
  return rows;
}

/// Of each output in training: three standard deviations either way.
std::vector<io::Usual> usual_values(const Scaling& scaling) {
  std::vector<io::Usual> all;
  for (const OutputScale& output : scaling.outputs) {
    const auto value = [&](double working) {
      return scaling.log ? std::exp(output.to_data(working)) : output.to_data(working);
    };
    all.push_back(output.count > 0 ? io::Usual{value(-3), value(3)} : io::Usual());
  }
  return all;
}

void add_scores(const Scaling& scaling, const Table& table, const std::vector<Index>& rows,
                const Prediction& prediction, Scorer& scorer) {
  for (Index point = 0; point < std::ssize(rows); ++point) {
    for (int output = 0; output < table.outputs.cols(); ++output) {
      const double value = table.outputs(rows[point], output);
      if (std::isnan(value) || scaling.outputs[output].count == 0) continue;
      const double known =
          table.noise_sd.cols() > 0 ? scaling.known_noise(output, value, table.noise_sd(rows[point], output)) : -1;
      scorer.add(output, marginal_at(scaling, prediction, point, output, known), value);
    }
  }
}

}  // namespace

Scorer::Scorer(const Scaling& scaling, const Schema& schema)
    : scaling_(scaling), schema_(schema), sums_(Matrix::Zero(kSums, std::ssize(scaling.outputs))) {}

void Scorer::add(int output, const Marginal& predicted, double value) {
  const std::string& name = schema_.outputs[output].name;
  if (predicted.log && value <= 0) {
    throw InputError(fmt::format("the model was fitted with --log, but a held-out value of '{}' is {}", name, value));
  }
  if (!std::isfinite(predicted.mean() + predicted.observation_sd())) {
    throw NumericalError(fmt::format("a prediction of '{}' is not finite", name));
  }
  const double deviation = value - scaling_.outputs[output].mean;
  auto sums = sums_.col(output);
  sums[kCount] += 1;
  sums[kSquaredError] += std::pow(value - predicted.mean(), 2);
  sums[kAbsoluteError] += std::abs(value - predicted.median());
  sums[kDeviation] += deviation;
  sums[kSquaredDeviation] += deviation * deviation;
  sums[kLogDensity] += predicted.log_density(value);
  sums[kCrps] += predicted.crps(value);
  sums[kCovered] += predicted.quantile(-kZ95) <= value && value <= predicted.quantile(kZ95) ? 1 : 0;
}

ScoreSummary Scorer::summary(const Communicator& comm) const {
  Matrix sums = sums_;
  comm.sum_in_place(elements(sums));
  ScoreSummary summary;
  for (Index output = 0; output < sums.cols(); ++output) {
    const double count = sums(kCount, output);
    if (count == 0) continue;
    const Vector mean = sums.col(output) / count;
    const double error = mean[kSquaredError], around_training = mean[kSquaredDeviation];
    const double variance = around_training - mean[kDeviation] * mean[kDeviation];
    summary.outputs.push_back({schema_.outputs[output].name, static_cast<Index>(count), std::sqrt(error),
                               mean[kAbsoluteError], around_training > 0 ? error / around_training : kUndefined,
                               variance > 1e-13 * around_training ? error / variance : kUndefined, mean[kLogDensity],
                               mean[kCrps], mean[kCovered]});
  }
  summary.mean = mean_of(summary.outputs);
  return summary;
}

ScoreSummary run_score(const Communicator& comm, Log& log, const ScoreOptions& options) {
  if (options.on.path.empty()) throw InputError("name the held-out data with --on");
  ConditionedModel conditioned(comm, log, options.conditioning);
  const SavedModel& model = conditioned.model();
  const DataSource source = source_like_training(comm, model, options.on);
  const std::unique_ptr<TableReader> reader = open_table(comm, log, source);
  const Matching matching(log, reader->schema(), model.schema, conditioned.replicates(), "'" + source.path + "'",
                          !source.output_dim.empty());

  Scorer scorer(model.scaling, model.schema);
  Index incomplete = 0;
  const Index step = rows_per_chunk(comm, std::ssize(model.schema.outputs));
  for (Index begin = 0; begin < reader->rows(); begin += step) {
    Table table = matching.apply(reader->read({begin, std::min(begin + step, reader->rows())}));
    io::remove_sentinels(comm, log, source, table, usual_values(model.scaling));
    if (step >= reader->rows() && fingerprint(comm, table) == conditioned.data_fingerprint()) {
      log.warn("these are the data that the model is conditioned on, so the scores flatter it");
    }
    const std::vector<Index> rows = rows_to_score(model.scaling, table, incomplete);
    if (!comm.any(!rows.empty())) continue;
    Predictor& predictor = conditioned.predictor();
    const PhaseTimer timer(comm.counters(), "predict");
    comm.counters().add("predict.points", static_cast<double>(rows.size()));
    const Prediction prediction = predictor.predict(conditioned.targets(table, rows), Moments::variance);
    comm.together([&] { add_scores(model.scaling, table, rows, prediction, scorer); });
    log.progress(fmt::format("scored {} of {} rows", std::min(begin + step, reader->rows()), reader->rows()));
  }
  log.clear_progress();
  incomplete = comm.sum(incomplete);
  if (incomplete > 0) log.warn(fmt::format("{} held-out rows lack a covariate and are not scored", incomplete));
  for (const OutputScale& output : model.scaling.outputs) {
    if (output.count > 0) continue;
    log.warn(fmt::format("the output '{}' had no training values, so it is not scored",
                         model.schema.outputs[output.column].name));
  }
  ScoreSummary summary = scorer.summary(comm);
  if (summary.outputs.empty()) throw InputError(fmt::format("'{}' holds no value to score", options.on.path));
  return summary;
}

}  // namespace ggpcm
