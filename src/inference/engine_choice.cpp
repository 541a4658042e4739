#include "inference/engine_choice.hpp"

#include <cmath>

#include "ggpcm/engines/dense.hpp"
#include "ggpcm/engines/grid.hpp"
#include "inference/choices.hpp"

namespace ggpcm {
namespace {

/// The size of the one matrix whose factorisation costs as much as those of all the replicates.
double dense_size(const Layout& layout) {
  return static_cast<double>(layout.values) / std::pow(layout.replicates, 2.0 / 3);
}

}  // namespace

std::string engine_for_learning(const Layout& layout, const ModelSettings& settings) {
  if (settings.engine != "auto") return settings.engine;
  const double kLargestDense = 600;
  const bool everything = most_values_to_learn_from(layout.values, settings.learn_from) == layout.values;
  if (everything && dense_size(layout) <= kLargestDense) return "dense";
  // Many whole records of moderate length: the grid engine sees them all for less than a subset of blocks costs.
  const Index cells = layout.axes == 1 && layout.on_lattice() ? layout.cells(0) : 0;
  const bool whole = layout.values == cells * layout.outputs * layout.replicates;
  return whole && cells >= 500 && cells <= 20'000 && layout.values >= 50'000 ? "grid" : "blocks";
}

std::string engine_for_predicting(const Layout& layout, const ModelSettings& settings, Index targets) {
  if (settings.engine != "auto") return settings.engine;
  // Few neighbours serve one output well. Several outputs inform each other across long gaps, which is worth more work.
  const double largest_dense = layout.outputs > 1 ? 6000 : 2000, most_flops = 3e12;
  const double each = static_cast<double>(layout.values) / layout.replicates;
  const double flops =
      each * (each + 2000) * static_cast<double>(targets * layout.outputs) * kernel_draws_for(layout, settings);
  const bool all_are_neighbours = each <= block_settings_for(layout, settings.blocks).neighbours;
  return dense_size(layout) <= largest_dense && (flops <= most_flops || all_are_neighbours) ? "dense" : "blocks";
}

int kernel_draws_for(const Layout& layout, const ModelSettings& settings) {
  if (settings.method == "map") return 1;
  if (settings.kernel_draws > 0) return settings.kernel_draws;
  return layout.values > 500'000 ? 2 : (layout.values > 20'000 ? 4 : 12);
}

double engine_bytes_per_rank(const std::string& name, const Layout& layout, int ranks) {
  const double guide = blocks_bytes_per_rank(layout, ranks);
  if (name == "dense") return guide + dense_bytes_per_rank(layout, ranks);
  if (name == "grid" && layout.on_lattice()) return guide + grid_bytes_per_rank(layout, ranks);
  return guide;
}

std::unique_ptr<Engine> make_engine(const std::string& name, const Communicator& comm, Log& log,
                                    const Observations& data, const Layout& layout, const BlockSettings& blocks) {
  if (name == "dense") return make_dense_engine(comm, log, data, layout);
  if (name == "blocks") return make_blocks_engine(comm, log, data, layout, blocks);
  if (name == "grid") return make_grid_engine(comm, log, data, layout, blocks);
  throw InputError("unknown engine '" + name + "': choose auto, dense, blocks or grid");
}

}  // namespace ggpcm
