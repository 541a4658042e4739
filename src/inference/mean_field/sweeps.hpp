// Coordinate ascent on the free energy, and where it starts.
#pragma once

#include "inference/mean_field/free_energy.hpp"

namespace ggpcm::mean_field {

/// The bounds of one axis's decay. Below the lower one, much of a filter would lie outside its lattice.
[[nodiscard]] inline double smallest_decay(int half_width) { return std::min(0.25, 1.0 / (half_width * half_width)); }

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
