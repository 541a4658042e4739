// The spectrum of a ComponentTerm on a lattice is a sum over the aliases nu of a frequency, and over both signs of nu
// if there is a carrier c. With eta = U^-T (nu - c) and F = sum_m F_m exp(-2 pi i eta.m), an alias adds
//   g (P B F F^H B^H P^H + diag(own^2)),    g ~ exp(-2 pi^2 |eta|^2) / |U|,    P = diag(exp(-2 pi i nu_1 delay)).
#pragma once

#include "engines/grid/torus.hpp"
#include "kernels/component_term.hpp"

namespace ggpcm::grid {

/// Hermitian weights on the blocks of a spectrum: diag(diagonal) + left right^H.
struct Weights {
  std::vector<Lane> diagonal;
  LaneMatrix left, right;
};

/// One term at a batch of frequencies, as a diagonal plus V V^H. Aliases that the noise would drown are left out, so
/// most terms add no columns to V at most frequencies. Lengths are kept below 0.4 of the torus: the images of a longer
/// term would inflate its variance, and a narrower line would fall between the frequencies.
class ComponentSpectrum {
 public:
  /// The term and the torus must outlive it.
  ComponentSpectrum(const ComponentTerm& term, const Torus& torus, const Vector& noise);

  [[nodiscard]] const ComponentTerm& term() const { return *term_; }
  /// Returns how many columns V has.
  Index load(const Frequencies& frequencies);
  /// Adds the diagonal, writes V to the columns from `first` on, and appends a lasting label for each to `labels`.
  void add_to(std::vector<Lane>& diagonal, LaneMatrix& root, Index first, std::vector<std::uint64_t>& labels);

  /// Accumulates the derivative of the sum over lanes of tr(weights S). `totals` is the whole diagonal of the weights.
  void pull(const Weights& weights, const std::vector<Lane>& totals);
  /// Moves what has accumulated to the adjoint of the term's coefficients.
  void flush(const Eigen::Ref<Vector>& adjoint);

 private:
  struct Alias {
    std::array<Lane, kMaxAxes> eta;
    Lane gain;
    LaneMatrix waves, filter;  // exp(-2 pi i eta.m), and F column by column: one row each
  };
  /// Aliases with one P B, which share their columns of V. For the opposite sign of nu, all is conjugated.
  struct Group {
    bool opposite;
    Index shift;  // of the aliases along the first axis, if there are delays
    Range aliases;
    Lane gain, first_frequency;
    LaneMatrix core;  // the sum of g F F^H
  };

  void load_side(const Frequencies& frequencies, bool opposite);
  void add_alias(const std::array<Lane, kMaxAxes>& nu, bool opposite, Index shift);
  void set_waves(Alias& alias) const;
  [[nodiscard]] LaneView filter_of(const Alias& alias) const;
  [[nodiscard]] PlainView taps() const;
  /// Multiplies row i by exp(2 pi i sign nu_1 delay_i).
  void delay_rows(const Group& group, double sign, const View<ComplexLane>& rows) const;
  void pull_group(const Group& group, const Weights& weights);
  void pull_alias(const Alias& alias, const LaneView& by_core, const Lane& by_own_gain);

  const ComponentTerm* term_;
  const Torus* torus_;
  Index outputs_, latents_, points_, axes_;
  Vector steps_, stretch_, radius_;  // per axis; the radius is in cycles per step
  Matrix map_, inverse_, places_;    // the map with its columns stretched; places_ has m as its rows
  double scale_, cut_;               // g = scale exp(-x), while x < cut

  std::vector<Alias> aliases_;
  std::vector<Group> groups_;
  Index alias_count_ = 0, group_count_ = 0;
  LaneMatrix first_, second_, third_, by_core_, left_, right_;  // scratch

  bool pulled_ = false;
  LaneMatrix by_mixing_, by_taps_;
  std::vector<Lane> by_own_, by_delays_, by_eta_, by_eta_moments_;
  Lane by_log_scale_;
};

}  // namespace ggpcm::grid
