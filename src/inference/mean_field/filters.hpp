// The filters' prior and their variational posterior.
#pragma once

#include <algorithm>
#include <vector>

#include "inference/mean_field/lattice.hpp"

namespace ggpcm::mean_field {

inline constexpr double kSmallestNoise = 1e-6;

struct DecayBounds {
  double least, start, most;
};
/// The window exp(-kappa m^2) ends between exp(-1) and exp(-60) at the last tap. Up to kappa = 1/2, a sum over half
/// steps gives the integral I2 to 1e-12.
[[nodiscard]] inline DecayBounds decay_bounds(double half_width) {
  const double unit = 1 / (half_width * half_width);
  return {std::min(0.25, unit), std::min(0.5, 4 * unit), std::min(0.5, 60 * unit)};
}

/// All that is learned, apart from q(x). Filters are whitened: c_ij = FilterPrior::root xi_ij, with the prior N(0, I).
/// Output i and excitation j make pair i M + j. A gradient has this shape too, and is then in the logarithms of the
/// noise, the amplitude and the decay.
struct Parameters {
  Matrix mean;           ///< of xi; taps x pairs
  Matrix roots;          ///< each pair's lower Cholesky factor of the covariance of xi, side by side
  Vector noise;          ///< variance, per output
  Matrix trend;          ///< regressors x outputs
  double amplitude = 1;  ///< sqrt(s2)
  Vector decay;          ///< per axis, kappa = alpha / rho: the prior's window is exp(-kappa m^2)

  [[nodiscard]] auto root(Index pair) const { return roots.middleCols(pair * roots.rows(), roots.rows()); }
  [[nodiscard]] auto root(Index pair) { return roots.middleCols(pair * roots.rows(), roots.rows()); }
  /// (1, -trend): the combination of an output's values and regressors that is its residual.
  [[nodiscard]] Vector residual_weights(Index output) const;
};

/// On one axis, the bump weights c have the prior precision exp(-b (m - n)^2 + 2 kappa m n) / s2.
struct FilterPrior {
  FilterPrior(const Design& design, const Parameters& parameters);

  /// root^T quadratic root
  [[nodiscard]] Matrix whiten(const ConstMatrixRef& quadratic) const { return root.transpose() * quadratic * root; }

  /// Given dF = <by_root, root^-1 d root>, adds to the gradient in amplitude and decay.
  void pull_back(const Matrix& by_root, Parameters& gradient) const;

  Matrix root;                     ///< of the prior covariance of c; a Kronecker product, factorised axis by axis
  std::vector<Matrix> generators;  ///< per axis, root^-1 d root / d log kappa
  Matrix overlap;                  ///< of the bumps: I3(0)
  Vector decay;
  Vector alpha, alpha_by_decay;  ///< the derivative is in log kappa
  double energy = 0;             ///< the expected integral of a squared filter: I1(0)
  double peak = 0;               ///< the largest value of I2
  /// I2(t, t)[z, w] = peak prod exp(-2 p (t - (z + w) / 2)^2 - q (z - w)^2 / 2)
  Vector p, q;
};

/// The bump weights of output i's M mean filters, one after another, in column i.
[[nodiscard]] Matrix mean_filters(const Design& design, const Parameters& parameters, const FilterPrior& prior);

/// For each output, side by side, E[c c^T] of its stacked filters less their prior covariance. Collective: the pairs
/// are shared out.
[[nodiscard]] Matrix second_moments(const Communicator& comm, const Design& design, const Parameters& parameters,
                                    const FilterPrior& prior);

}  // namespace ggpcm::mean_field
