#pragma once

#include "engines/grid/gap_filler.hpp"
#include "ggpcm/engines/grid.hpp"

namespace ggpcm::grid {

/// The transforms of some segments' residuals, completed on a torus from one process.
class FilledData {
 public:
  /// The process's noise must include the known noise. The torus and the segments must outlive it. Collective.
  FilledData(const Torus& torus, Log& log, const Layout& layout, std::span<const Segment> segments,
             const Process& process, const GridSettings& settings, const Interrupt& interrupted);

  [[nodiscard]] Index segments() const { return std::ssize(segments_); }
  [[nodiscard]] Index values() const { return values_; }
  /// Of each segment.
  [[nodiscard]] Index draws() const { return draws_; }
  /// The sum over the segments of log |C_oo| - log |C|, for the process that filled them.
  [[nodiscard]] double log_determinant() const { return log_determinant_; }

  /// A column for each segment's conditional mean, less a trend; then the errors of their draws.
  void gather(const Frequencies& frequencies, const Trend& trend, LaneMatrix& columns);
  /// by_trend(k, i) += the sum over lanes of Re(conj(regressor k of the segment) weights(i, column)).
  void add_trend_products(const Frequencies& frequencies, const TrendBasis& basis, Index segment,
                          const LaneMatrix& weights, Index column, Matrix& by_trend);

 private:
  /// Regressors are numbered as in a basis that has them all. False if this one is 0 at these frequencies.
  bool load_regressor(const Frequencies& frequencies, Index segment, int regressor);
  [[nodiscard]] int regressor_number(const TrendBasis& basis, int k) const;
  [[nodiscard]] Matrix all_coefficients(const Trend& trend) const;

  const Torus& torus_;
  std::span<const Segment> segments_;
  Index values_ = 0, draws_ = 1;
  int covariates_;
  Matrix coefficients_;  // of the trend that was taken from the values
  double log_determinant_ = 0;
  std::vector<Fields> means_;  // by segment: the residuals, then the covariates
  Fields errors_;
  std::vector<std::vector<Complex>> ramps_;  // per dimension, the transform of a cell's index along it
  LaneMatrix regressor_;
};

}  // namespace ggpcm::grid
