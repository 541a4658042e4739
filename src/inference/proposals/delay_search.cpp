#include "inference/proposals/delay_search.hpp"

#include <algorithm>
#include <cmath>

#include "ggpcm/parallel/profile.hpp"
#include "inference/proposals/residual_bins.hpp"

namespace ggpcm::learner {
namespace {

constexpr double kLongestDelay = 1.0 / 3;  // of the record
constexpr double kClip = 1.5;              // times the typical whitened amplitude
constexpr double kLeastHeight = 3.5;       // of a peak, in standard deviations of the correlation

struct CorrelationPeak {
  double height = 0, lag = 0;  // the lag is in bins
};

/// `correlation` is periodic, and padded beyond the record's `bins`. Of peaks of like height, as a cycle gives, the
/// nearest to lag 0 wins.
CorrelationPeak peak_of(const Vector& correlation, Index bins) {
  const auto share = [&](Index lag) { return std::abs(static_cast<double>(lag)) / static_cast<double>(bins); };
  const auto at = [&](Index lag) {
    return std::abs(correlation[(lag + correlation.size()) % correlation.size()]) / std::sqrt(1 - share(lag));
  };
  const auto merit = [&](Index lag) { return at(lag) * (1 - share(lag)); };
  Index best = 0;
  std::vector<double> sizes;
  for (Index lag = -bins / 2; lag <= bins / 2; ++lag) {
    sizes.push_back(at(lag));
    if (share(lag) <= kLongestDelay && merit(lag) > merit(best) * (1 + 1e-6)) best = lag;
  }
  std::ranges::nth_element(sizes, sizes.begin() + bins / 2);
  const double sd = sizes[bins / 2] / 0.6745 + 1e-300, bend = 2 * at(best) - at(best - 1) - at(best + 1);
  const double vertex = bend > 0 ? std::clamp((at(best + 1) - at(best - 1)) / (2 * bend), -0.5, 0.5) : 0;
  return {at(best) / sd, static_cast<double>(best) + vertex};
}

/// S_ii at the frequencies of a transform of this size, with a column for each output.
Matrix power_spectra(const Covariance& covariance, Index size, double width) {
  constexpr Index kBatch = 256;
  const auto period = static_cast<double>(size);
  const Eigen::ArrayXd waves = Eigen::ArrayXd::LinSpaced(size, 0, period - 1);
  const Vector frequencies = waves.min(period - waves) / (period * width);
  Matrix power(size, covariance.outputs());
  for (Index first = 0; first < size; first += kBatch) {
    const Index count = std::min(kBatch, size - first);
    const ComplexMatrix spectrum = covariance.spectrum(frequencies.segment(first, count));
    for (Index i = 0; i < power.cols(); ++i) {
      power.col(i).segment(first, count) = spectrum.col(i * (power.cols() + 1)).real().cwiseMax(1e-200);
    }
  }
  return power;
}

/// Multiplies the residuals' transform by sqrt(S). What stands far above the model's spectrum is clipped first, or a
/// cycle, which is alike at many lags, would drown the rest.
void filter_by_signal(Eigen::Ref<Eigen::VectorXcd> transform, const Eigen::ArrayXd& signal, double noise) {
  const Eigen::ArrayXd size = transform.array().abs() * (signal + noise).sqrt() + 1e-100,
                       weight = signal / (signal + noise);
  const double typical = std::exp((weight * size.log()).sum() / weight.sum());
  transform.array() *= signal.sqrt() * (kClip * typical / size).min(1.0);
}

/// Delays d with d_i - d_k = lags(i, k) along the spanning forest of the highest peaks. Each tree is centred on 0.
Vector along_highest_peaks(const Matrix& heights, const Matrix& lags) {
  const Index outputs = heights.rows();
  Vector delays = Vector::Zero(outputs);
  Eigen::ArrayXd tree_of = Eigen::ArrayXd::Constant(outputs, -1);
  for (Index root = 0; root < outputs; ++root) {
    if (tree_of[root] >= 0) continue;
    const auto tree = static_cast<double>(root);
    tree_of[root] = tree;
    while (true) {
      const Vector outside = (tree_of < 0).cast<double>(), inside = (tree_of == tree).cast<double>();
      Index child = 0, parent = 0;
      if ((outside.asDiagonal() * heights * inside.asDiagonal()).maxCoeff(&child, &parent) < kLeastHeight) {
        delays -= inside * (inside.dot(delays) / inside.sum());
        break;
      }
      delays[child] = delays[parent] + lags(child, parent);
      tree_of[child] = tree;
    }
  }
  return delays;
}

}  // namespace

// The score for adding c sqrt(S_ii S_kk) exp(-2 pi i nu d) to S_ik is, as a function of d, the cross-correlation of the
// two outputs' residuals, each filtered by the root of its own spectrum.
Vector find_delays(const Communicator& comm, BlocksEngine& engine, const Layout& layout, const Process& independent) {
  const PhaseTimer timer(comm.counters(), "fit.delays");
  const Bins bins(layout);
  const Index n = bins.shape[0], outputs = layout.outputs;
  if (n < Bins::kShortestAxis) return {};
  const GridShape padded = {fast_transform_size(n + n / 2 + 1)};
  const Index size = padded[0];
  const Matrix power = power_spectra(independent.covariance, size, bins.width[0]);
  ComplexMatrix transforms = ComplexMatrix::Zero(size, outputs * bins.replicates);
  transforms.topRows(n) = binned_residuals(comm, engine, layout, independent, bins, layout.values, 0, false);
  for (Index column = 0; column < transforms.cols(); ++column) {
    fourier_transform({&transforms(0, column), static_cast<std::size_t>(size)}, padded);
    const Index i = column % outputs;
    filter_by_signal(transforms.col(column), power.col(i), independent.noise_variance[i] * layout.spacing[0]);
  }

  Matrix heights = Matrix::Zero(outputs, outputs), lags = heights;
  for (Index i = 0, pair = 0; i < outputs; ++i) {
    for (Index k = 0; k < i; ++k) {
      if (pair++ % comm.size() != comm.rank()) continue;
      Eigen::VectorXcd cross = Eigen::VectorXcd::Zero(size);
      for (Index first = 0; first < transforms.cols(); first += outputs) {
        cross += transforms.col(first + i).cwiseProduct(transforms.col(first + k).conjugate());
      }
      fourier_transform(elements(cross), padded, Direction::backward);
      const CorrelationPeak peak = peak_of(cross.real(), n);
      heights(i, k) = heights(k, i) = peak.height;
      lags(i, k) = peak.lag * bins.width[0];
      lags(k, i) = -lags(i, k);
    }
  }
  comm.sum_in_place(elements(heights));
  comm.sum_in_place(elements(lags));
  return heights.maxCoeff() < kLeastHeight ? Vector() : along_highest_peaks(heights, lags);
}

}  // namespace ggpcm::learner
