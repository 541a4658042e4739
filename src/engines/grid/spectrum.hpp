#pragma once

#include <optional>

#include "engines/grid/block_spectrum.hpp"
#include "engines/grid/component_spectrum.hpp"
#include "ggpcm/linalg/random.hpp"

namespace ggpcm::grid {

/// Hermitian blocks: diag(diagonal) - half half^H or, without a diagonal, half half^H.
struct Blocks {
  std::vector<Lane> diagonal;
  LaneMatrix half;

  [[nodiscard]] double sign() const { return diagonal.empty() ? 1 : -1; }
  void multiply(const LaneMatrix& x, LaneMatrix& product, LaneMatrix& scratch) const;
};

/// Whether a covariance is a sum of ComponentTerms, with outputs enough for their factors to be worth using.
[[nodiscard]] bool has_low_rank(const Covariance& covariance, const Lattice& box);

/// The spectrum S of a process that is periodic on a torus, noise included, one batch of frequencies after another.
/// ComponentTerms give D + V V^H with R columns, which Woodbury's identity inverts in N R^2 operations. Other terms are
/// transformed from their lags, pair by pair, under a window that ends at twice the torus.
class Spectrum {
 public:
  /// The torus and the covariance must outlive it. Collective.
  Spectrum(const Torus& torus, const Covariance& covariance, Vector noise);

  /// False if a block is not positive definite.
  [[nodiscard]] bool load(const Frequencies& frequencies);
  [[nodiscard]] const Lane& log_determinant() const { return log_determinant_; }
  [[nodiscard]] const Blocks& inverse() const { return inverse_; }
  /// S itself. Not for a covariance of low rank.
  [[nodiscard]] Blocks blocks() const { return {{}, factor_}; }
  /// A column z for each generator, with E z z^H = S. It mixes random phases, whose fixed size adds less noise to a
  /// trace than normal numbers would.
  void draw(std::span<const Random> generators, LaneMatrix& draws);

  /// Accumulates the derivative of the sum over lanes of tr(weights S). Overwrites the weights.
  void pull(Weights& weights);
  /// Takes this rank's share of what has accumulated: the adjoint of the covariance, then that of the noise.
  /// Collective.
  [[nodiscard]] Vector take_adjoint();

 private:
  bool factorise_whole();
  bool factorise_low_rank();
  void flush_lags(Vector& adjoint);

  const Torus& torus_;
  const Covariance& covariance_;
  Vector noise_;
  bool low_rank_;
  std::vector<ComponentSpectrum> components_;
  std::vector<Index> component_places_, other_places_;  // in the adjoint
  Terms others_;
  LagGrid lags_;
  std::optional<BlockSpectrum> other_blocks_, other_weights_;

  const Frequencies* frequencies_ = nullptr;
  std::vector<Lane> diagonal_, totals_, by_noise_;
  std::vector<std::uint64_t> labels_;  // of the columns of root_
  LaneMatrix root_, factor_, scratch_;
  Blocks inverse_;
  Lane log_determinant_;
};

}  // namespace ggpcm::grid
