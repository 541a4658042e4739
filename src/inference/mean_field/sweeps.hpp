// Coordinate ascent on the free energy, and where it starts.
#pragma once

#include "inference/mean_field/free_energy.hpp"

namespace ggpcm::mean_field {

/// The lower Cholesky factor of (I + site)^-1.
[[nodiscard]] Matrix covariance_root(Matrix site);

/// The precision of one output's stacked whitened filters, given q(x).
[[nodiscard]] Matrix filter_precision(const Design& design, const FilterPrior& prior, const Squares& squares,
                                      Index output);

/// Given the q(x) behind `at`, improves the filters, then the trend, then the noise, each in closed form. The free
/// energy cannot fall. Collective.
[[nodiscard]] Parameters sweep(const FreeEnergy& energy, Parameters parameters, const Evaluation& at);

/// Fits the Basis Function Model (Model 7) by alternating least squares, from filters that are one bump each and mix
/// the excitations as the outputs' principal components do. Collective.
[[nodiscard]] Parameters basis_function_start(const FreeEnergy& energy);

}  // namespace ggpcm::mean_field
