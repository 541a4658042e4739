// A fitted model, or a checkpoint of one, as docs/model-file.md describes it.
#pragma once

#include <string>

#include "ggpcm/io/table_reader.hpp"
#include "ggpcm/jobs/model_options.hpp"

namespace ggpcm {

inline constexpr int kModelFormatVersion = 2;

/// The version of this library.
[[nodiscard]] std::string version();

struct SavedModel {
  ModelOptions options;
  DataSource source;        ///< of the training data, with an absolute path
  std::string fingerprint;  ///< of the training data
  Schema schema;
  Scaling scaling;
  Layout layout;
  FitResult result;

  [[nodiscard]] ModelSettings working_settings() const { return options.working(scaling, schema); }
  [[nodiscard]] std::unique_ptr<Posterior> posterior(const EngineOverride& changes = {}) const;
  /// In the data's units.
  [[nodiscard]] double free_energy() const { return result.free_energy + scaling.log_jacobian; }
};

/// Embeds `training` if it is not null. Any earlier file stays whole until the new one is. Collective.
void write_model(const Communicator& comm, const std::string& path, const SavedModel& model, const Table* training);

/// Throws InputError for a file that is not a model, or that a newer version wrote. Collective.
[[nodiscard]] SavedModel read_model(const Communicator& comm, const std::string& path);

/// The training data of the model at `path`: embedded, or read again and checked against the fingerprint. Collective.
[[nodiscard]] Table read_training_table(const Communicator& comm, Log& log, const std::string& path,
                                        const SavedModel& model);

/// A hash of a table's names and observed values, whatever the order and division of its rows. Collective.
[[nodiscard]] std::string fingerprint(const Communicator& comm, const Table& table);
/// A hash of a record's names and contents.
[[nodiscard]] std::string fingerprint(const Record& record);

}  // namespace ggpcm
