#pragma once

#include "ggpcm/inference/model.hpp"

namespace ggpcm {

/// An estimate with its 95% band.
struct Band {
  Matrix estimate, lower, upper;
};

/// The learned kernel, in working units. Pairs of outputs are laid out as in Covariance.
struct KernelSummary {
  Band covariance;               ///< lags x N^2
  ComplexMatrix cross_spectrum;  ///< frequencies x N^2
  Band psd;                      ///< frequencies x N; two-sided, without the noise
  Band coherence;                ///< frequencies x N^2; magnitude squared
  Band phase;                    ///< frequencies x N^2; the band is unwrapped around the estimate
  /// axes x N^2: minus the lag of the largest |K_ik|, so positive when output k is the later. It is sought among
  /// `lags`, then refined between them.
  Band delay;
};

/// Lags and frequencies are rows. Not collective.
[[nodiscard]] KernelSummary summarise_kernel(const KernelEnsemble& ensemble, const Matrix& lags,
                                             const Matrix& frequencies);

// Its parts, for callers that take a few rows at a time.
[[nodiscard]] Band summarise_covariance(const KernelEnsemble& ensemble, const Matrix& lags);
/// Without the covariance and the delay.
[[nodiscard]] KernelSummary summarise_spectrum(const KernelEnsemble& ensemble, const Matrix& frequencies);
/// The pairs are dealt out into `parts`, and those of other parts are left 0. It holds few of the lags at a time.
[[nodiscard]] Band summarise_delays(const KernelEnsemble& ensemble, const Matrix& lags, int part = 0, int parts = 1);

}  // namespace ggpcm
