#pragma once

#include "ggpcm/engines/engine.hpp"

namespace ggpcm {

/// The exact likelihood and posterior, from block-cyclic covariance matrices on ScaLAPACK. `data` may be empty on every
/// rank, and then draws come from the prior.
[[nodiscard]] std::unique_ptr<Engine> make_dense_engine(const Communicator& comm, Log& log, const Observations& data,
                                                        const Layout& layout);

}  // namespace ggpcm
