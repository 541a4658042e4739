#pragma once

#include "ggpcm/jobs/predict.hpp"

namespace ggpcm {

/// The columns of a prediction file, and how each follows from the working moments.
class PredictionFields {
 public:
  PredictionFields(const SavedModel& model, const PredictOptions& options);

  [[nodiscard]] const std::vector<Column>& columns() const { return columns_; }
  [[nodiscard]] Moments moments() const { return moments_; }
  /// One row for each of the chunk's, NaN where it is not wanted. Throws if a wanted value is not finite.
  [[nodiscard]] RowMatrix values(const PlaceChunk& chunk, const Prediction& prediction) const;

 private:
  struct Statistic {
    Index field;
    int output;
    double (*of)(const Marginal&);
  };
  struct Pair {
    Index field;
    int first, second;
  };
  Index add_column(const std::string& name, const std::string& units);

  const Scaling& scaling_;
  Moments moments_ = Moments::variance;
  std::vector<Column> columns_;
  std::vector<Statistic> statistics_;
  std::vector<Pair> covariances_;
  std::vector<std::pair<Index, int>> observed_;  // field and output
};

}  // namespace ggpcm
