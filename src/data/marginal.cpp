#include "ggpcm/data/marginal.hpp"

#include <cmath>
#include <limits>
#include <numbers>

namespace ggpcm {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

double normal_cdf(double z) { return std::erfc(-z / sqrt2) / 2; }
double normal_density(double z) { return std::exp(-z * z / 2) * inv_sqrtpi / sqrt2; }

}  // namespace

double Marginal::mean() const { return log ? std::exp(location + (signal * signal + noise * noise) / 2) : location; }

double Marginal::signal_sd() const { return log ? mean() * std::sqrt(std::expm1(signal * signal)) : signal; }

double Marginal::observation_sd() const {
  const double spread = std::hypot(signal, noise);
  return log ? mean() * std::sqrt(std::expm1(spread * spread)) : spread;
}

double Marginal::quantile(double z) const {
  const double value = location + z * std::hypot(signal, noise);
  return log ? std::exp(value) : value;
}

double Marginal::log_density(double y) const {
  const double spread = std::hypot(signal, noise);
  if (spread == 0) return std::numeric_limits<double>::quiet_NaN();
  const double z = ((log ? std::log(y) : y) - location) / spread;
  return -z * z / 2 - std::log(spread * sqrt2 / inv_sqrtpi) - (log ? std::log(y) : 0);
}

double Marginal::crps(double y) const {
  const double spread = std::hypot(signal, noise);
  if (spread == 0) return std::abs(y - median());
  const double z = ((log ? std::log(y) : y) - location) / spread;
  if (!log) return spread * (z * (2 * normal_cdf(z) - 1) + 2 * normal_density(z) - inv_sqrtpi);
  return y * (2 * normal_cdf(z) - 1) - 2 * mean() * (normal_cdf(z - spread) - normal_cdf(-spread / sqrt2));
}

}  // namespace ggpcm
