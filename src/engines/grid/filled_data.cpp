#include "engines/grid/filled_data.hpp"

#include <fmt/core.h>

#include <numbers>

#include "engines/grid/cost.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm::grid {
namespace {

constexpr double kFillEnergy = 1e-4;  // for each value: twice the log likelihood that a solve may leave unfound

/// The transform, over its size, of an index that rises through the box and returns smoothly in the padding.
std::vector<Complex> ramp_transform(Index box, Index size) {
  std::vector<Complex> ramp(size);
  for (Index t = 0; t < size; ++t) {
    const double u = static_cast<double>(std::max<Index>(0, t + 1 - box)) / static_cast<double>(size + 1 - box);
    const double returned = u - std::sin(2 * std::numbers::pi * u) / (2 * std::numbers::pi);
    ramp[t] = static_cast<double>(t) / static_cast<double>(size) - returned;
  }
  fourier_transform(ramp, {size});
  return ramp;
}

}  // namespace

FilledData::FilledData(const Torus& torus, Log& log, const Layout& layout, std::span<const Segment> segments,
                       const Process& process, const GridSettings& settings, const Interrupt& interrupted)
    : torus_(torus),
      segments_(segments),
      covariates_(layout.covariates),
      coefficients_(all_coefficients(process.trend)),
      regressor_(torus.outputs(), 1) {
  const PhaseTimer timer(torus.comm().counters(), "grid.fill");
  for (int d = 0; d < torus.box().dimensions(); ++d) {
    ramps_.push_back(ramp_transform(torus.box().shape[d], torus.shape()[d]));
  }
  for (const Segment& segment : segments) values_ += segment.size;
  draws_ = settings.gap_draws > 0 ? settings.gap_draws : gap_draws_for(static_cast<double>(values_));
  std::vector<Random> generators;
  for (Index k = 0; k < draws_ * std::ssize(segments); ++k) {
    generators.push_back(Random(k / draws_).stream(k % draws_));
  }
  GapFiller filler(torus, log, layout, process, std::move(generators), interrupted);
  for (const Segment& segment : segments) {
    Matrix columns = segment.columns;
    columns.col(0) = segment.residuals(process.trend);
    const Index first = std::ssize(errors_);
    GapFiller::Filled filled =
        filler.fill(segment, columns, {first, first + draws_},
                    {kFillEnergy * static_cast<double>(segment.size), settings.most_iterations, interrupted});
    if (!filled.converged) {
      log.warn(
          fmt::format("conjugate gradients did not fill the gaps in {} iterations, so the likelihood is inexact; the "
                      "blocks engine needs no such solve",
                      settings.most_iterations));
    }
    log_determinant_ += filled.log_determinant;
    for (Vector& mean : means_.emplace_back(std::move(filled.means))) torus.forward(mean);
    for (Vector& error : filled.errors) torus.forward(errors_.emplace_back(std::move(error)));
  }
}

int FilledData::regressor_number(const TrendBasis& basis, int k) const {
  if (basis.constant && k-- == 0) return 0;
  return 1 + k + (k < basis.slopes ? 0 : torus_.box().dimensions() - basis.slopes);
}

Matrix FilledData::all_coefficients(const Trend& trend) const {
  Matrix all = Matrix::Zero(1 + torus_.box().dimensions() + covariates_, torus_.outputs());
  for (int k = 0; k < trend.basis.size(); ++k) all.row(regressor_number(trend.basis, k)) = trend.coefficients.row(k);
  return all;
}

bool FilledData::load_regressor(const Frequencies& frequencies, Index segment, int regressor) {
  const Lattice& tile = segments_[segment].tile;
  if (regressor > tile.dimensions()) {
    frequencies.gather(means_[segment][regressor - tile.dimensions()], regressor_.target(), 0);
    return true;
  }
  // The constant and the inputs vary along one dimension at most.
  const Index d = regressor == 0 ? -1 : std::ranges::find(tile.axis, regressor - 1) - tile.axis.begin();
  Lane across = Lane::Zero();
  for (int other = 0; other < tile.dimensions(); ++other) {
    if (other != d) across += frequencies.cycles[other].abs();
  }
  if (across.minCoeff() > 0) return false;
  ComplexLane value;
  for (int lane = 0; lane < kLanes; ++lane) {
    if (across[lane] > 0) continue;
    const Index k = d < 0 ? 0 : cell_at(frequencies.number[lane], torus_.shape())[d];
    value.set(lane,
              std::sqrt(torus_.cells()) * (d < 0 ? 1 : tile.step[d] * ramps_[d][k] + (k == 0 ? tile.origin[d] : 0)));
  }
  for (Index i = 0; i < regressor_.rows(); ++i) regressor_(i, 0) = value;
  return true;
}

void FilledData::gather(const Frequencies& frequencies, const Trend& trend, LaneMatrix& columns) {
  columns.reset(torus_.outputs(), segments() + std::ssize(errors_));
  for (Index s = 0; s < segments(); ++s) frequencies.gather(means_[s][0], columns.target(), s);
  for (Index k = 0; k < std::ssize(errors_); ++k) frequencies.gather(errors_[k], columns.target(), segments() + k);
  const Matrix change = all_coefficients(trend) - coefficients_;
  for (int k = 0; k < change.rows(); ++k) {
    for (Index s = 0; s < segments() && !change.row(k).isZero(0) && load_regressor(frequencies, s, k); ++s) {
      for (Index i = 0; i < columns.rows(); ++i) columns(i, s) -= regressor_(i, 0) * Lane::Constant(change(k, i));
    }
  }
}

void FilledData::add_trend_products(const Frequencies& frequencies, const TrendBasis& basis, Index segment,
                                    const LaneMatrix& weights, Index column, Matrix& by_trend) {
  for (int k = 0; k < basis.size(); ++k) {
    if (!load_regressor(frequencies, segment, regressor_number(basis, k))) continue;
    for (Index i = 0; i < weights.rows(); ++i) by_trend(k, i) += dot(regressor_(i, 0), weights(i, column)).sum();
  }
}

}  // namespace ggpcm::grid
