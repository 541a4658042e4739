#pragma once

#include <vector>

#include "inference/mean_field/free_energy.hpp"

namespace ggpcm::mean_field {

/// Carries q over the filters from one prior to another, by keeping what the data say of them: q is the prior times a
/// Gaussian factor, the site. Whatever the data determine then stays put as amplitude and decay move, and the rest
/// follows the prior. With Q the whitened precision and T = root0^-1 root,
///   mean = Q^-1 T^T Q0 mean0,    root_j = chol(Q_jj^-1) chol(Q0_jj^-1)^-1 root0_j.
/// Calls are collective; the pairs are shared out.
class Sites {
 public:
  Sites(const FreeEnergy& energy, const Parameters& origin, Squares squares);

  /// `held` has the new amplitude and decay, and filters that are whitened by the origin's prior.
  [[nodiscard]] Parameters carry(const Parameters& held) const;
  /// From a gradient at `carried` = carry(held) to one in `held`.
  [[nodiscard]] Parameters pull_back(const Parameters& carried, Parameters gradient) const;
  /// Of Q0, for an output whose first pair is this rank's.
  [[nodiscard]] const Matrix& precision_factor(Index output) const { return origin_.factors[output]; }
  [[nodiscard]] const FilterPrior& origin_prior() const { return origin_.prior; }

 private:
  /// What this rank's pairs need of one prior times the sites.
  struct Product {
    FilterPrior prior;
    std::vector<Matrix> factors;  // per output, chol(Q)
    std::vector<Matrix> sites;    // per pair, Q_jj - I
    std::vector<Matrix> roots;    // per pair, chol(Q_jj^-1)
  };
  [[nodiscard]] Product product(const Parameters& parameters) const;
  [[nodiscard]] Matrix change_of_prior(const FilterPrior& prior) const;

  const FreeEnergy& energy_;
  Squares squares_;
  Range pairs_;
  Product origin_;
};

}  // namespace ggpcm::mean_field
