#include "inference/proposals/residual_bins.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ggpcm::learner {
namespace {

constexpr Index kMostValues = 300'000, kMostBins = 1 << 20, kMostNumbers = 1 << 21;
constexpr Index kSphereBins = 4;

}  // namespace

Bins::Bins(const Layout& layout) : shape(layout.axes), width(layout.axes), highest(layout.axes) {
  for (int a = 0; a < layout.axes; ++a) {
    // Scattered points on a line are binned finely, or the rounding would add peaks of its own.
    width[a] = layout.on_lattice() ? layout.step[a] : layout.spacing[a] / (layout.axes == 1 ? 4 : 0.7);
    if (layout.sphere && a < 3) width[a] = layout.extent(a) / (kSphereBins - 1);
    highest[a] = 0.5 / std::max(width[a], layout.spacing[a]);
  }
  const auto resize = [&] {
    double bins = 1;
    for (int a = 0; a < layout.axes; ++a) {
      shape[a] = fast_transform_size(1 + std::lround(std::min(1e8, (layout.upper[a] - layout.lower[a]) / width[a])));
      bins *= static_cast<double>(shape[a]);
    }
    return bins;
  };
  // Lines are sharpest along the longest axis, so coarsen it last.
  while (resize() > std::min(kMostBins, kMostNumbers / layout.outputs)) {
    const auto axis = std::ranges::min_element(shape, {}, [](Index n) { return n > 16 ? n : kMostNumbers - n; });
    width[axis - shape.begin()] *= 2;
  }
  replicates = std::clamp<Index>(kMostNumbers / cell_count(shape) / layout.outputs, 1, layout.replicates);
}

std::array<Index, kMaxAxes> Bins::wave(Index bin) const {
  std::array<Index, kMaxAxes> numbers{};
  for (Index a = std::ssize(shape) - 1; a >= 0; bin /= shape[a--]) {
    numbers[a] = bin % shape[a] - (2 * (bin % shape[a]) > shape[a] ? shape[a] : 0);
  }
  return numbers;
}

Matrix binned_residuals(const Communicator& comm, BlocksEngine& engine, const Layout& layout, const Process& process,
                        const Bins& bins, Index values, Index simulations, bool tapered) {
  Matrix sums = Matrix::Zero(cell_count(bins.shape), (1 + simulations) * bins.replicates * layout.outputs);
  const auto add = [&](const Observations& data, Index row, std::span<const double> amounts) {
    if (data.replicate(row) >= bins.replicates) return;
    Index bin = 0;
    double taper = 1;
    for (int a = 0; a < layout.axes; ++a) {
      const double offset = data.x(row)[a] - layout.lower[a];
      bin = bin * bins.shape[a] + std::clamp<Index>(std::lround(offset / bins.width[a] + 1e-4), 0, bins.shape[a] - 1);
      if (tapered && bins.shape[a] >= Bins::kShortestAxis) {
        taper *= std::pow(std::sin(std::numbers::pi * offset / layout.extent(a)), 2);
      }
    }
    Index column = (1 + simulations) * (data.replicate(row) * layout.outputs + data.output(row));
    for (const double amount : amounts) sums(bin, column++) += taper * amount;
  };
  // Many outputs have larger blocks, and a value costs more.
  const Index affordable =
      kMostValues * block_settings_for({}, {}).neighbours / block_settings_for(layout, {}).neighbours;
  engine.whiten(process, std::min(values, affordable), simulations, Random(0), add);
  comm.sum_in_place(elements(sums));
  return sums;
}

}  // namespace ggpcm::learner
