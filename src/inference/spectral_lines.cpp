#include "inference/spectral_lines.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ggpcm/linalg/fourier.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm {
namespace {

constexpr Index kMostValues = 300'000, kMostBins = 1 << 20, kMostNumbers = 1 << 21;
constexpr Index kVersions = 5;       // the data, and four simulations
constexpr double kTaperWidth = 1.5;  // in bins
constexpr Index kSphereBins = 4, kShortestAxis = 12;

/// The bins on which the residuals are summed, and then the frequencies of their transform.
struct Bins {
  explicit Bins(const Layout& layout) : shape(layout.axes), width(layout.axes), highest(layout.axes) {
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
  }

  /// In cycles per working unit.
  [[nodiscard]] double resolution(int axis) const { return 1 / (width[axis] * static_cast<double>(shape[axis])); }
  /// The signed number of a bin's frequency on each axis.
  [[nodiscard]] std::array<Index, kMaxAxes> wave(Index bin) const {
    std::array<Index, kMaxAxes> numbers{};
    for (Index a = std::ssize(shape) - 1; a >= 0; bin /= shape[a--]) {
      numbers[a] = bin % shape[a] - (2 * (bin % shape[a]) > shape[a] ? shape[a] : 0);
    }
    return numbers;
  }

  GridShape shape;
  Vector width, highest;
};

/// The sum over a box around each bin, wrapping round. Its sides are odd, or the whole axis.
Vector box_sums(Vector values, const GridShape& shape, const GridShape& box) {
  Index stride = 1;
  std::vector<double> running;
  for (Index a = std::ssize(shape) - 1; a >= 0; stride *= shape[a--]) {
    const Index n = shape[a];
    running.assign(n + box[a] + 1, 0);
    for (Index line = 0; line < values.size() / n && box[a] > 1; ++line) {
      double* first = &values[line / stride * stride * n + line % stride];
      for (Index j = 0, from = n - box[a] / 2; j < n + box[a]; ++j, ++from) {
        if (from == n) from = 0;
        running[j + 1] = running[j] + first[from * stride];
      }
      for (Index j = 0; j < n; ++j) first[j * stride] = running[j + box[a]] - running[j];
    }
  }
  return values;
}

/// The data's periodogram over what the process would give.
struct Periodogram {
  Vector log_power;
  double copies = 1;  ///< about how many independent periodograms it averages
};

/// Tapered sums of K^-1 (y - trend) on the bins. Its columns run over the data and the simulations, then the outputs,
/// then the replicates.
Matrix binned_residuals(const Communicator& comm, BlocksEngine& engine, const Layout& layout, const Process& process,
                        const Bins& bins, Index replicates) {
  Matrix sums = Matrix::Zero(cell_count(bins.shape), kVersions * replicates * layout.outputs);
  const auto add = [&](const Observations& values, Index row, std::span<const double> amounts) {
    if (values.replicate(row) >= replicates) return;
    Index bin = 0;
    double taper = 1;  // Hann's, or a strong line would leak into the surroundings that it is measured against
    for (int a = 0; a < layout.axes; ++a) {
      const double offset = values.x(row)[a] - layout.lower[a];
      bin = bin * bins.shape[a] + std::clamp<Index>(std::lround(offset / bins.width[a] + 1e-4), 0, bins.shape[a] - 1);
      if (bins.shape[a] >= kShortestAxis) taper *= std::pow(std::sin(std::numbers::pi * offset / layout.extent(a)), 2);
    }
    Index column = kVersions * (values.replicate(row) * layout.outputs + values.output(row));
    for (const double amount : amounts) sums(bin, column++) += taper * amount;
  };
  engine.whiten(process, kMostValues, kVersions - 1, Random(0), add);
  comm.sum_in_place(elements(sums));
  return sums;
}

Periodogram residual_periodogram(const Communicator& comm, BlocksEngine& engine, const Layout& layout,
                                 const Process& process, const Bins& bins) {
  const Index size = cell_count(bins.shape);
  const Index replicates = std::clamp<Index>(kMostNumbers / size / layout.outputs, 1, layout.replicates);
  const Matrix sums = binned_residuals(comm, engine, layout, process, bins, replicates);
  Matrix power = Matrix::Constant(size, 2, 1e-200);  // of the data, and of the simulations
  const Range columns = comm.share(sums.cols());
  for (Index column = columns.begin; column < columns.end; ++column) {
    const double scale = sums.middleCols(column / kVersions * kVersions + 1, kVersions - 1).norm() + 1e-200;
    Eigen::VectorXcd transform = (sums.col(column) / scale).cast<Complex>();
    fourier_transform(elements(transform), bins.shape);
    power.col(column % kVersions == 0 ? 0 : 1) += transform.cwiseAbs2();
  }
  comm.sum_in_place(elements(power));
  GridShape smoothing = bins.shape;
  for (Index& side : smoothing) side = std::min<Index>(side, layout.axes == 1 ? 9 : 3);
  const Vector expected = box_sums(power.col(1).array().log(), bins.shape, smoothing) / cell_count(smoothing);
  return {power.col(0).array().log() - expected.array(), static_cast<double>(replicates) * std::sqrt(layout.outputs)};
}

/// Cubes, and slabs across each axis, which catch a cycle in time that has no one wavelength in space.
std::vector<GridShape> trial_boxes(const Layout& layout, const Bins& bins) {
  std::vector<GridShape> boxes;
  for (int a = layout.sphere ? 3 : 0; a < layout.axes; ++a) {
    for (Index side = 1; kShortestAxis * side <= bins.shape[a]; side = 2 * side + 1) {
      GridShape slab = bins.shape, cube = bins.shape;
      slab[a] = side;
      boxes.push_back(slab);
      for (Index& other : cube) other = std::min(other, side);
      if (!layout.sphere && std::ranges::find(boxes, cube) == boxes.end()) boxes.push_back(cube);
    }
  }
  return boxes;
}

struct Peak {
  double gain = 0;  ///< the log likelihood ratio of a raised box to a level one
  double ratio = 1;
  Index bin = 0;
  GridShape box;
};

Peak highest_peak(const Periodogram& periodogram, const Bins& bins, const GridShape& box) {
  const Index axes = std::ssize(box);
  GridShape surround = box;
  for (Index a = 0; a < axes; ++a) surround[a] = std::min(bins.shape[a], 3 * box[a] + (axes == 1 ? 12 : 6));
  const auto inner = static_cast<double>(cell_count(box)), outer = static_cast<double>(cell_count(surround)) - inner;
  // Geometric means are compared, so that neither a steep slope nor one sharp line raises a whole box. That of r
  // exponential variables lies log r - digamma(r) below their mean.
  const double r = periodogram.copies, bias = (1 / (2 * r) + 1 / (13 * r * r)) / inner;
  const Vector inside = box_sums(periodogram.log_power, bins.shape, box);
  const Vector ratios =
      ((inside / inner - (box_sums(periodogram.log_power, bins.shape, surround) - inside) / outer).array() - bias)
          .exp();
  Peak best{.ratio = 1.5, .box = box};
  for (Index bin = 0; bin < ratios.size(); ++bin) {
    if (ratios[bin] <= best.ratio * (1 + 1e-6)) continue;
    const auto wave = bins.wave(bin);
    bool clear_of_zero = false, resolved = true;
    for (int a = 0; a < axes; ++a) {
      if (box[a] == bins.shape[a]) continue;
      clear_of_zero = clear_of_zero || std::abs(wave[a]) > box[a] + 1;
      resolved = resolved && static_cast<double>(std::abs(wave[a])) * bins.resolution(a) <= bins.highest[a];
    }
    if (!clear_of_zero || !resolved) continue;
    const double pooled = (inner * ratios[bin] + outer) / (inner + outer);
    best = {r / kTaperWidth * ((inner + outer) * std::log(pooled) - inner * std::log(ratios[bin])), ratios[bin], bin,
            box};
  }
  return best;
}

SpectralLine line_at(const Peak& peak, const Bins& bins, const Layout& layout, const Process& process) {
  SpectralLine line{Vector::Zero(layout.axes), Vector(layout.axes)};
  double bandwidth = 2, volume = 1;
  for (int a = 0; a < layout.axes; ++a) {
    line.length[a] = layout.extent(a) / 4;
    if (peak.box[a] < bins.shape[a]) {
      line.frequency[a] = static_cast<double>(bins.wave(peak.bin)[a]) * bins.resolution(a);
      line.length[a] = layout.extent(a) / static_cast<double>(2 * peak.box[a] + 2);
    }
    bandwidth /= std::sqrt(2 * std::numbers::pi) * line.length[a];
    volume *= layout.extent(a);
  }
  const ComplexMatrix spectrum = process.covariance.spectrum(line.frequency.transpose());
  const double signal = spectrum.reshaped(layout.outputs, layout.outputs).trace().real() / layout.outputs;
  const double noise = process.noise_variance.mean() * volume * layout.replicates / layout.counts.mean();
  line.variance = std::clamp((peak.ratio - 1) * (signal + noise) * bandwidth, 1e-8, 0.5);
  return line;
}

}  // namespace

std::optional<SpectralLine> find_spectral_line(const Communicator& comm, BlocksEngine& engine, const Layout& layout,
                                               const Process& process) {
  const PhaseTimer timer("fit.lines");
  const Bins bins(layout);
  const std::vector<GridShape> boxes = trial_boxes(layout, bins);
  if (boxes.empty()) return std::nullopt;
  const Periodogram periodogram = residual_periodogram(comm, engine, layout, process, bins);
  Matrix found = Matrix::Zero(std::ssize(boxes), 3);
  for (Index k = comm.rank(); k < found.rows(); k += comm.size()) {
    const Peak peak = highest_peak(periodogram, bins, boxes[k]);
    // The best of many boxes gains about the logarithm of their number by chance.
    const double chance =
        std::log(static_cast<double>(cell_count(bins.shape)) / static_cast<double>(cell_count(boxes[k])));
    found.row(k) << peak.gain - chance, peak.ratio, static_cast<double>(peak.bin);
  }
  comm.sum_in_place(elements(found));
  Index k = 0;
  if (!(found.col(0).maxCoeff(&k) > 1)) return std::nullopt;
  return line_at({found(k, 0), found(k, 1), std::lround(found(k, 2)), boxes[k]}, bins, layout, process);
}

}  // namespace ggpcm
