#pragma once

namespace ggpcm {

/// A central 95% interval of a normal distribution reaches this many standard deviations each way.
inline constexpr double kZ95 = 1.959963984540054;

/// The predictive distribution of one value y, in the data's units. Either y or, if `log`, log y is normal with mean
/// `location` and variance signal^2 + noise^2. Under `log` the signal is E[y | f] = exp(f + noise^2 / 2), so that the
/// signal and the observation share one mean.
struct Marginal {
  double location = 0;
  double signal = 0;
  double noise = 0;
  bool log = false;

  [[nodiscard]] double mean() const;
  [[nodiscard]] double signal_sd() const;
  [[nodiscard]] double observation_sd() const;
  /// The observation's quantile at the standard normal's quantile z.
  [[nodiscard]] double quantile(double z) const;
  [[nodiscard]] double median() const { return quantile(0); }
  /// NaN if the distribution has no spread.
  [[nodiscard]] double log_density(double y) const;
  /// The continuous ranked probability score, E|Y - y| - E|Y - Y'| / 2.
  [[nodiscard]] double crps(double y) const;
};

}  // namespace ggpcm
