// The optimal q(x) for given filters, in the variables g = Kx^-1 u_x, whose prior precision is Kx.
#pragma once

#include "inference/mean_field/correlator.hpp"
#include "inference/mean_field/filters.hpp"
#include "inference/mean_field/spreading.hpp"

namespace ggpcm::mean_field {

/// The family of q.
enum class Family : std::uint8_t {
  joint,       ///< one Gaussian over all the excitations
  factorised,  ///< one for each, as in the thesis
  point,       ///< no uncertainty in filters or excitations: the Basis Function Model (Model 7)
};

struct Excitations {
  Vector mean;              ///< on the held sheets, in the order of the unknowns
  BlockTridiagonal excess;  ///< X = E[g g^T] - Kx^-1, inside the band
  double divergence = 0;    ///< KL(q(u_x) || p)
  /// On this rank's midpoints, the sums over j and z - w of X[jz, jw] exp(-q (z - w)^2 / 2); then, for each axis, the
  /// same with the factor (z - w)^2.
  Matrix traces;
};

/// The terms of sum_n w_n E f(t_n)^2 that come from the filters' prior and not their inducing points: I1 and I2.
struct PriorTerms {
  Vector value;     ///< per output
  Vector by_decay;  ///< of their sum, in log kappa
};

/// The lattice, holding only the sheets that this rank needs for its part of the precision.
[[nodiscard]] Lattice own_part_of(const Lattice& lattice, const Communicator& comm, BandSplit split);

class ExcitationSolver {
 public:
  /// The lattice must outlive it.
  explicit ExcitationSolver(const Lattice& lattice, BandSplit split = BandSplit::automatic);

  /// `spread` is weighted by the noise precision. Collective.
  [[nodiscard]] Excitations infer(const Communicator& comm, const Spread& spread, const Parameters& parameters,
                                  const FilterPrior& prior, Family family) const;
  /// The inverse of the covariance of q(g). Collective.
  [[nodiscard]] BlockTridiagonal precision(const Communicator& comm, const Spread& spread, const Parameters& parameters,
                                           const FilterPrior& prior, Family family) const;
  /// Collective.
  [[nodiscard]] PriorTerms prior_terms(const Communicator& comm, const Spread& spread, const FilterPrior& prior,
                                       const Excitations& excitations) const;
  [[nodiscard]] const Correlator& correlator() const { return correlator_; }

 private:
  [[nodiscard]] Vector natural_mean(Range sheets, const Spread& spread, const Parameters& parameters,
                                    const FilterPrior& prior) const;
  void separate_latents(BlockTridiagonal& band) const;
  /// Turns the covariance in `excess` into X, fills in the traces, and returns this rank's part of <Kx, X>.
  double subtract_prior(Excitations& excitations, const FilterPrior& prior, Family family) const;
  /// Kx^-1[z, w]
  [[nodiscard]] double prior_covariance(const Point& z, const Point& w) const;

  const Lattice& lattice_;
  BandSplit split_;
  Correlator correlator_;
  std::array<Matrix, kAxes> prior_covariance_;  // per axis, Kx^-1 on a lattice just long enough to have a middle
  double prior_log_determinant_ = 0;
};

}  // namespace ggpcm::mean_field
