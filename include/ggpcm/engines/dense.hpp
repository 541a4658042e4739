#pragma once

#include "ggpcm/engines/engine.hpp"

namespace ggpcm {

/// How the work is divided. None of it changes a result by more than rounding.
struct DenseSettings {
  Index tile = 128;          ///< the side of a tile of a block-cyclic matrix
  Index least_shared = 512;  ///< a matrix of lower order is never split over ranks
  Index team_values = 3000;  ///< teams form only while a rank holds a matrix of at most this order (twice, to predict)
  double kept_bytes = 1 << 30;  ///< per rank, for the factors that a predictor keeps between calls
};

/// The exact likelihood and posterior, from block-cyclic covariance matrices on ScaLAPACK. `data` may be empty on every
/// rank, and then draws come from the prior.
[[nodiscard]] std::unique_ptr<Engine> make_dense_engine(const Communicator& comm, Log& log, const Observations& data,
                                                        const Layout& layout, const DenseSettings& settings = {});

/// An estimate of the engine's peak memory while it evaluates likelihoods.
[[nodiscard]] double dense_bytes_per_rank(const Layout& layout, int ranks);

}  // namespace ggpcm
