#include "inference/spectral_lines.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ggpcm/parallel/profile.hpp"
#include "inference/residual_bins.hpp"

namespace ggpcm {
namespace {

constexpr Index kVersions = 5;       // the data, and four simulations
constexpr double kTaperWidth = 1.5;  // in bins
constexpr Index kWideBox = 7;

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

Periodogram residual_periodogram(const Communicator& comm, BlocksEngine& engine, const Layout& layout,
                                 const Process& process, const Bins& bins) {
  const Index size = cell_count(bins.shape);
  // Without a taper, a strong line would leak into the surroundings that it is measured against.
  const Matrix sums = binned_residuals(comm, engine, layout, process, bins, kVersions - 1, true);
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
  return {power.col(0).array().log() - expected.array(),
          static_cast<double>(bins.replicates) * std::sqrt(layout.outputs)};
}

/// Cubes, and slabs across each axis, which catch a cycle in time that has no one wavelength in space.
std::vector<GridShape> trial_boxes(const Layout& layout, const Bins& bins) {
  std::vector<GridShape> boxes;
  for (int a = layout.sphere ? 3 : 0; a < layout.axes; ++a) {
    for (Index side = 1; Bins::kShortestAxis * side <= bins.shape[a]; side = 2 * side + 1) {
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

/// A wide box on a knee of the spectrum stands above its surroundings as a whole, but not above both its neighbours.
bool is_on_a_slope(const Vector& sums, const GridShape& shape, const GridShape& box, Index bin) {
  Index stride = 1;
  for (Index a = std::ssize(shape) - 1; a >= 0; stride *= shape[a--]) {
    if (box[a] < kWideBox || box[a] == shape[a]) continue;
    const Index place = bin / stride % shape[a];
    for (const Index step : {box[a], shape[a] - box[a]}) {
      const double beside = sums[bin + ((place + step) % shape[a] - place) * stride];
      if (sums[bin] - beside < std::log(1.5) * static_cast<double>(cell_count(box))) return true;
    }
  }
  return false;
}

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
    if (!clear_of_zero || !resolved || is_on_a_slope(inside, bins.shape, box, bin)) continue;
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
    // The ladder can follow a broad peak in part, so a sharp one of like gain comes first.
    const auto sharpness = 1 / std::sqrt(std::ranges::min(boxes[k]));
    found.row(k) << sharpness * (peak.gain - chance - 1), peak.ratio, static_cast<double>(peak.bin);
  }
  comm.sum_in_place(elements(found));
  Index k = 0;
  if (!(found.col(0).maxCoeff(&k) > 0)) return std::nullopt;
  return line_at({found(k, 0), found(k, 1), std::lround(found(k, 2)), boxes[k]}, bins, layout, process);
}

}  // namespace ggpcm
