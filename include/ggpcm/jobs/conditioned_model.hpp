#pragma once

#include <memory>
#include <optional>
#include <string>

#include "ggpcm/jobs/places.hpp"

namespace ggpcm {

/// A saved model, and the data to condition it on.
struct Conditioning {
  std::string model;  ///< the file
  DataSource given;   ///< if it has a path, replaces the training data; what it leaves empty is as in training
  EngineOverride engine;
  bool expect_log = false, expect_lonlat = false;  ///< refuse a model that was fitted without
};

/// A model read from its file, with its data in working units. All calls are collective.
class ConditionedModel {
 public:
  /// With `where`, also opens those places.
  ConditionedModel(const Communicator& comm, Log& log, const Conditioning& options, const Where* where = nullptr);
  ConditionedModel(const ConditionedModel&) = delete;
  ConditionedModel& operator=(const ConditionedModel&) = delete;

  [[nodiscard]] const SavedModel& model() const { return model_; }
  /// The labels of the trials in the data conditioned on.
  [[nodiscard]] const std::vector<std::string>& replicates() const { return replicates_; }
  /// The fingerprint of the data conditioned on.
  [[nodiscard]] const std::string& data_fingerprint() const { return fingerprint_; }
  [[nodiscard]] Places& places() { return places_.value(); }
  /// Some rows of a table with the model's columns, in working units.
  [[nodiscard]] Targets targets(const Table& matched, std::span<const Index> rows) const {
    return model_.scaling.targets(comm_, matched, rows, layout_);
  }
  /// Conditions at the first call, so that mistakes in other files are found before the costly part.
  [[nodiscard]] Predictor& predictor();

 private:
  const Communicator& comm_;
  Log& log_;
  SavedModel model_;
  std::vector<std::string> replicates_;
  std::string fingerprint_;
  Observations data_;
  Layout layout_;
  std::optional<Places> places_;
  std::unique_ptr<Posterior> posterior_;
  std::unique_ptr<Predictor> predictor_;
};

/// The distribution of one of the table's outputs at a point. A negative `known_noise` stands for the training mean's.
[[nodiscard]] Marginal marginal_at(const Scaling& scaling, const Prediction& prediction, Index point, int output,
                                   double known_noise = -1);

/// How many rows to work on at once, over all ranks, so that about 2^20 values are in flight.
[[nodiscard]] Index rows_per_chunk(const Communicator& comm, Index values_per_row);

}  // namespace ggpcm
