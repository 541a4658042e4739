#include "ggpcm/inference/kernel_summary.hpp"

#include <cmath>
#include <numbers>

namespace ggpcm {
namespace {

// In simulations the errors of a spectrum are this much larger than linearised, since bumps only approximate it.
constexpr double kLaplaceAllowance = 1.4;
constexpr double kBandSds = 2.0;  // 95% of a normal whose deviation is estimated from a few dozen draws
constexpr double kTiny = 1e-300;

/// What is summarised of one kernel, on scales where its errors are nearly normal.
enum Feature : std::uint8_t { kCovariance, kLogPsd, kCoherence, kPhase, kDelay, kFeatures };
using Features = std::array<Matrix, kFeatures>;

void set_spectral_features(const ComplexMatrix& spectrum, int outputs, Features& features) {
  Matrix psd(spectrum.rows(), outputs);
  for (int i = 0; i < outputs; ++i) psd.col(i) = spectrum.col(i * outputs + i).real().cwiseMax(kTiny);
  features[kLogPsd] = psd.array().log();
  features[kPhase] = spectrum.unaryExpr([](Complex value) { return std::arg(value); });
  features[kCoherence].resize(spectrum.rows(), spectrum.cols());  // atanh of its root: Fisher's transform
  for (int pair = 0; pair < outputs * outputs; ++pair) {
    for (Index f = 0; f < spectrum.rows(); ++f) {
      const double root =
          std::abs(spectrum(f, pair)) / std::sqrt(psd(f, pair / outputs)) / std::sqrt(psd(f, pair % outputs));
      features[kCoherence](f, pair) =
          std::atanh(pair / outputs == pair % outputs ? 1 - 1e-12 : std::min(root, 1 - 1e-12));
    }
  }
}

/// Climbs |K_pair| of the kernels' sum from a lag: parabolas through three points along each axis, ever closer
/// together.
Vector refine_peak(std::span<const Covariance> kernels, int pair, Vector lag, Vector step) {
  Matrix lags(3, lag.size());
  Vector values(3);
  for (int round = 0; round < 10; ++round, step *= 0.6) {
    for (Index a = 0; a < lag.size(); ++a) {
      lags.rowwise() = lag.transpose();
      lags(0, a) -= step[a];
      lags(2, a) += step[a];
      Vector sum = Vector::Zero(3);
      for (const Covariance& kernel : kernels) kernel.evaluate_pair(pair, lags, values), sum += values;
      sum = sum.cwiseAbs();
      const double bend = 2 * sum[1] - sum[0] - sum[2], rise = (sum[2] - sum[0]) / 2;
      if (rise != 0) lag[a] += step[a] * rise / std::max(bend, std::abs(rise));
    }
  }
  return lag;
}

/// The least distance between lags on each axis.
Vector lag_steps(const Matrix& lags) {
  Vector steps = Vector::Zero(lags.cols());
  for (Index a = 0; a < lags.cols() && lags.rows() > 0; ++a) {
    const Vector offsets = lags.col(a).array() - lags.col(a).minCoeff();
    if (offsets.maxCoeff() > 0) steps[a] = (offsets.array() > 1e-12).select(offsets, HUGE_VAL).minCoeff();
  }
  return steps;
}

/// The features of the kernels' average. Sets `spectrum` too.
Features features_of(std::span<const Covariance> kernels, const Matrix& lags, const Matrix& frequencies,
                     ComplexMatrix& spectrum) {
  const int outputs = kernels[0].outputs(), pairs = outputs * outputs;
  Features features;
  features[kCovariance] = Matrix::Zero(lags.rows(), pairs);
  spectrum = ComplexMatrix::Zero(frequencies.rows(), pairs);
  for (const Covariance& kernel : kernels) {
    features[kCovariance] += kernel.values(lags) / kernels.size();
    spectrum += kernel.spectrum(frequencies) / static_cast<double>(kernels.size());
  }
  set_spectral_features(spectrum, outputs, features);
  features[kDelay] = Matrix::Zero(lags.cols(), pairs);
  const Vector steps = lag_steps(lags);
  for (int i = 0; i < outputs && lags.rows() > 0; ++i) {
    for (int k = i + 1; k < outputs; ++k) {
      // K_ik(r) = K_ki(-r), so the peak is sought among the lags and their opposites.
      Index forward = 0, backward = 0;
      const double ahead = features[kCovariance].col(i * outputs + k).cwiseAbs().maxCoeff(&forward);
      const double behind = features[kCovariance].col(k * outputs + i).cwiseAbs().maxCoeff(&backward);
      const Vector start = ahead >= behind ? Vector(lags.row(forward)) : Vector(-lags.row(backward));
      features[kDelay].col(k * outputs + i) = refine_peak(kernels, i * outputs + k, start, steps / 2);
      features[kDelay].col(i * outputs + k) = -features[kDelay].col(k * outputs + i);
    }
  }
  return features;
}

/// The root mean square of the kernels' departures from `centre`, divided by `step`.
Features deviations(const std::vector<Covariance>& kernels, const Features& centre, double step, const Matrix& lags,
                    const Matrix& frequencies) {
  Features squares = centre;
  for (Matrix& square : squares) square.setZero();
  ComplexMatrix spectrum;
  for (const Covariance& kernel : kernels) {
    const Features features = features_of({&kernel, 1}, lags, frequencies, spectrum);
    for (int f = 0; f < kFeatures; ++f) {
      Matrix error = features[f] - centre[f];
      if (f == kPhase)
        error = error.unaryExpr([](double angle) { return std::remainder(angle, 2 * std::numbers::pi); });
      squares[f] += error.cwiseAbs2() / kernels.size();
    }
  }
  for (Matrix& square : squares) square = square.cwiseSqrt() / step;
  return squares;
}

template <class Map>
Band band(const Matrix& centre, const Matrix& half_width, Map map) {
  return {centre.unaryExpr(map), (centre - half_width).unaryExpr(map), (centre + half_width).unaryExpr(map)};
}

}  // namespace

KernelSummary summarise_kernel(const KernelEnsemble& ensemble, const Matrix& lags, const Matrix& frequencies) {
  KernelSummary summary;
  const Features centre = features_of(ensemble.draws, lags, frequencies, summary.cross_spectrum);
  // q's draws miss correlations between parameters, and the probes miss what is not linear: take the wider.
  Features width = deviations(ensemble.draws, centre, 1, lags, frequencies);
  if (!ensemble.probes.empty()) {
    ComplexMatrix unused;
    const Features anchor = features_of(ensemble.anchor, lags, frequencies, unused);
    const Features linear = deviations(ensemble.probes, anchor, ensemble.probe_step, lags, frequencies);
    for (int f = 0; f < kFeatures; ++f) width[f] = width[f].cwiseMax(kLaplaceAllowance * linear[f]);
  }
  for (Matrix& half : width) half *= kBandSds;
  for (Index a = 0; a < lags.cols() && lags.rows() > 0; ++a) {
    width[kDelay].row(a) = width[kDelay].row(a).cwiseMin(2 * lags.col(a).cwiseAbs().maxCoeff());
  }
  const auto same = [](double value) { return value; };
  summary.covariance = band(centre[kCovariance], width[kCovariance], same);
  summary.psd = band(centre[kLogPsd], width[kLogPsd].cwiseMin(30.0), [](double value) { return std::exp(value); });
  summary.coherence = band(centre[kCoherence], width[kCoherence],
                           [](double value) { return std::pow(std::tanh(std::max(0.0, value)), 2); });
  summary.phase = band(centre[kPhase], width[kPhase].cwiseMin(std::numbers::pi), same);
  summary.delay = band(centre[kDelay], width[kDelay], same);
  return summary;
}

}  // namespace ggpcm
