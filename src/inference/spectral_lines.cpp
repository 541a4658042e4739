#include "inference/spectral_lines.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ggpcm/linalg/fourier.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm {
namespace {

constexpr Index kMostValues = 300'000, kMostBins = 1 << 20, kMostNumbers = 1 << 22;
constexpr Index kSphereBins = 4;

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

struct Periodogram {
  Vector power;
  double copies = 1;  ///< about how many independent periodograms it averages
};

Periodogram residual_periodogram(const Communicator& comm, BlocksEngine& engine, const Layout& layout,
                                 const Process& process, const Bins& bins) {
  const Index size = cell_count(bins.shape);
  const Index replicates = std::clamp<Index>(kMostNumbers / size / layout.outputs, 1, layout.replicates);
  Matrix sums = Matrix::Zero(size, replicates * layout.outputs);
  engine.whiten(process, kMostValues, [&](const Observations& values, Index row, double amount) {
    if (values.replicate(row) >= replicates) return;
    Index bin = 0;
    for (int a = 0; a < layout.axes; ++a) {
      const Index step = std::lround((values.x(row)[a] - layout.lower[a]) / bins.width[a] + 1e-4);
      bin = bin * bins.shape[a] + std::clamp<Index>(step, 0, bins.shape[a] - 1);
    }
    sums(bin, values.replicate(row) * layout.outputs + values.output(row)) += amount;
  });
  comm.sum_in_place(elements(sums));
  Periodogram result{Vector::Zero(size), static_cast<double>(replicates) * std::sqrt(layout.outputs)};
  const Range columns = comm.share(sums.cols());
  for (Index column = columns.begin; column < columns.end; ++column) {
    Eigen::VectorXcd transform = sums.col(column).normalized().cast<Complex>();
    fourier_transform(elements(transform), bins.shape);
    result.power += transform.cwiseAbs2();
  }
  comm.sum_in_place(elements(result.power));
  result.power.array() += 1e-200;
  return result;
}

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

/// Cubes, and slabs across each axis, which catch a cycle in time that has no one wavelength in space.
std::vector<GridShape> trial_boxes(const Layout& layout, const Bins& bins) {
  std::vector<GridShape> boxes;
  for (int a = layout.sphere ? 3 : 0; a < layout.axes; ++a) {
    for (Index side = 1; 12 * side <= bins.shape[a]; side = 2 * side + 1) {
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

Peak highest_peak(const Periodogram& periodogram, const Vector& log_power, const Bins& bins, const GridShape& box) {
  const Index axes = std::ssize(box);
  GridShape surround = box;
  for (Index a = 0; a < axes; ++a) surround[a] = std::min(bins.shape[a], 3 * box[a] + (axes == 1 ? 12 : 6));
  const auto inner = static_cast<double>(cell_count(box)), outer = static_cast<double>(cell_count(surround)) - inner;
  // The level comes from the surroundings' geometric mean, which a steep slope hardly disturbs. log r - digamma(r)
  // is how far that lies below the mean of r exponential variables.
  const double r = periodogram.copies, bias = 1 / (2 * r) + 1 / (13 * r * r);
  const Vector level =
      ((box_sums(log_power, bins.shape, surround) - box_sums(log_power, bins.shape, box)).array() / outer + bias).exp();
  const Vector ratios = box_sums(periodogram.power, bins.shape, box).cwiseQuotient(level) / inner;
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
    best = {r * ((inner + outer) * std::log(pooled) - inner * std::log(ratios[bin])), ratios[bin], bin, box};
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
  const Vector log_power = periodogram.power.array().log();
  Matrix found = Matrix::Zero(std::ssize(boxes), 3);
  for (Index k = comm.rank(); k < found.rows(); k += comm.size()) {
    const Peak peak = highest_peak(periodogram, log_power, bins, boxes[k]);
    // The best of many boxes gains about the logarithm of their number by chance.
    const double chance = std::log(static_cast<double>(log_power.size()) / static_cast<double>(cell_count(boxes[k])));
    found.row(k) << peak.gain - chance, peak.ratio, static_cast<double>(peak.bin);
  }
  comm.sum_in_place(elements(found));
  Index k = 0;
  if (!(found.col(0).maxCoeff(&k) > 1)) return std::nullopt;
  return line_at({found(k, 0), found(k, 1), std::lround(found(k, 2)), boxes[k]}, bins, layout, process);
}

}  // namespace ggpcm
