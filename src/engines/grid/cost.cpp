#include "engines/grid/cost.hpp"

#include "engines/grid/segments.hpp"
#include "ggpcm/engines/grid.hpp"

namespace ggpcm::grid {
namespace {

constexpr double kUsualRank = 16;  // two rungs of eight latents stand above the noise at a typical frequency
constexpr double kIterationsByStencils = 12, kIterationsBySplines = 40;

double product_of_sizes(const GridShape& shape) {
  return std::accumulate(shape.begin(), shape.end(), 1.0,
                         [](double all, Index size) { return all * static_cast<double>(size); });
}

/// The torus round a box, and how many such boxes hold some of the values.
struct Sizes {
  Sizes(const Layout& layout, const Lattice& box, double wanted)
      : outputs(layout.outputs),
        cells(product_of_sizes(Torus::shape_for(box))),
        entries(cells * outputs),
        rank(std::min(outputs, kUsualRank)),
        observed(std::min(1.0, static_cast<double>(layout.values) /
                                   (product_of_sizes(Lattice::of(layout).shape) * outputs * layout.replicates))),
        each(std::max(1.0, observed * product_of_sizes(box.shape) * outputs)),
        segments(std::ceil(std::min(wanted, static_cast<double>(layout.values)) / each - 1e-6)),
        columns(static_cast<double>(1 + layout.covariates + gap_draws_for(segments * each))),
        stencil(std::min(30 * outputs, 60 + 12 * outputs) + outputs) {}

  /// Two transforms, the blocks and the preconditioner, for one field.
  [[nodiscard]] double iteration() const { return entries * (80 * std::log2(cells) + 100 * rank); }
  [[nodiscard]] double spectrum(int axes) const {
    return cells * (1500 * std::pow(3, axes) + 30 * outputs * rank * rank);
  }
  /// In one segment. Cells with no gap among their neighbours share theirs.
  [[nodiscard]] double stencils() const { return each / outputs * (1 - std::pow(observed, stencil)); }

  double outputs, cells, entries, rank;
  double observed;  // the share of the box's entries
  double each;      // values of a segment
  double segments;
  double columns;  // fields that are filled in a segment
  double stencil;  // values
};

Sizes learning_sizes(const Layout& layout, double values) {
  return {layout, tile_of(Lattice::of(layout), layout.outputs, GridSettings().most_lags), values};
}

}  // namespace

double learning_flops(const Layout& layout, double values, int evaluations) {
  const Sizes s = learning_sizes(layout, values);
  const bool few = layout.outputs <= kFewOutputs;
  const double solves = s.columns * (few ? kIterationsByStencils : kIterationsBySplines) * s.iteration();
  const double stencils = few ? s.stencils() * s.stencil * s.stencil * (s.stencil / 3 + 300) : 0;
  const double products = 40 * s.columns * s.entries * s.rank;
  return s.segments * (solves + stencils + evaluations * products) + (1 + evaluations) * s.spectrum(layout.axes);
}

double prediction_flops(const Layout& layout, int processes) {
  const Sizes s(layout, Lattice::of(layout), HUGE_VAL);
  return s.segments * (kVarianceDraws / 2.0 + 2 * processes) * kIterationsBySplines * s.iteration();
}

double learning_bytes(const Layout& layout) {
  constexpr double kSolverFields = 6, kBytesToSort = 80, kBytesToPrecondition = 150;
  const Sizes s = learning_sizes(layout, HUGE_VAL);
  const bool few = layout.outputs <= kFewOutputs;
  const double fields = s.rank + (s.segments + (few ? 1 : kSolverFields)) * s.columns + 4 / s.outputs + (few ? 1 : 5);
  const double kept = std::min(s.stencils() * s.segments, s.stencils() + kKeptStencils);
  const double missing = (1 - s.observed) * s.outputs;  // in a cell
  const double preconditioner =
      few ? kept * (4 * s.stencil * (1 + s.outputs) + 150) + (kBytesToPrecondition + 40 * s.columns) * s.each
          : sizeof(double) * (s.cells * missing * missing + 2 * std::log2(s.cells) * s.outputs * s.outputs);
  return sizeof(double) * fields * s.entries + preconditioner + kBytesToSort * static_cast<double>(layout.values);
}

}  // namespace ggpcm::grid
