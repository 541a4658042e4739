#pragma once

#include <functional>

#include "ggpcm/engines/engine.hpp"

namespace ggpcm {

/// Sizes count values, over all outputs. Zero asks for a default from the layout.
struct BlockSettings {
  int block_size = 0;
  int neighbours = 0;
};

/// The settings with their defaults filled in. Throws InputError for sizes out of range.
[[nodiscard]] BlockSettings block_settings_for(const Layout& layout, BlockSettings settings);
/// An estimate of the peak, data included.
[[nodiscard]] double blocks_bytes_per_rank(const Layout& layout, int ranks);

/// The block-conditional (block Vecchia) likelihood, log p(y) ~ sum_b log p(y_b | nearby earlier values).
class BlocksEngine : public Engine {
 public:
  /// Simulates data, block by block, for about `count` blocks, and returns this rank's share of their scores. Over all
  /// ranks, the scores' outer products sum to an estimate of the Fisher information. Their values mean nothing.
  virtual void simulate_scores(const Process& process, Index count, const Random& random,
                               const std::function<void(const Likelihood&)>& receive) = 0;
  /// Passes this rank's contributions to K^-1 (y - trend), for a coarse subset of at most about `values` values, as
  /// (observations, row, amounts). The first amount is for the data, and the others for `simulations` draws of the
  /// process. Contributions to one value are to be summed, over ranks too.
  virtual void whiten(const Process& process, Index values, Index simulations, const Random& random,
                      const std::function<void(const Observations&, Index, std::span<const double>)>& receive) = 0;
};

/// `data` must outlive the engine. It may be empty on every rank, and then draws come from the prior.
[[nodiscard]] std::unique_ptr<BlocksEngine> make_blocks_engine(const Communicator& comm, Log& log,
                                                               const Observations& data, const Layout& layout,
                                                               const BlockSettings& settings = {});

}  // namespace ggpcm
