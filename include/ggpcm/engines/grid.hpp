#pragma once

#include "ggpcm/engines/blocks.hpp"

namespace ggpcm {

/// For data on a lattice, with any gaps: the debiased Whittle likelihood, and exact predictive means by conjugate
/// gradients. Variances come from the blocks engine's local solves. `data` must outlive the engine. It may be empty on
/// every rank, and then draws come from the prior. Throws InputError unless layout.on_lattice().
[[nodiscard]] std::unique_ptr<Engine> make_grid_engine(const Communicator& comm, Log& log, const Observations& data,
                                                       const Layout& layout, const BlockSettings& local = {});

}  // namespace ggpcm
