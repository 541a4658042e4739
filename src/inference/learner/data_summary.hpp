#pragma once

#include "ggpcm/inference/model.hpp"

namespace ggpcm::learner {

/// What starting points are made from. It does not depend on the order of the values or of the outputs.
struct DataSummary {
  /// Collective.
  DataSummary(const Communicator& comm, const Observations& data, const Layout& layout, const ModelSettings& settings);

  /// A least-squares fit of the trend.
  struct Regression {
    Matrix coefficients;
    Vector residual_variance;  ///< per output

    /// Far below what the trend leaves, and high enough to keep covariance matrices positive definite.
    [[nodiscard]] Vector noise_floor() const { return 1e-8 * residual_variance; }
  };
  Regression plain, linear;  ///< without slopes, and with them
  Matrix correlations;       ///< between the outputs' local means; positive definite
};

}  // namespace ggpcm::learner
