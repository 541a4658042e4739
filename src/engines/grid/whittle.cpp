#include "engines/grid/whittle.hpp"

#include <fmt/core.h>

#include <numbers>

#include "ggpcm/linalg/factor.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm::grid {
namespace {

/// J of y - trend, from the amplitudes of the values and the regressors.
void subtract_trend(const LaneMatrix& amplitudes, const Matrix& coefficients, LaneMatrix& residuals) {
  const Index outputs = residuals.rows();
  for (Index i = 0; i < outputs; ++i) {
    for (Index s = 0; s < residuals.columns(); ++s) {
      ComplexLane entry = amplitudes(i, s);
      for (Index k = 0; k < coefficients.rows(); ++k) {
        entry -= amplitudes((1 + k) * outputs + i, s) * Lane::Constant(coefficients(k, i));
      }
      residuals(i, s) = entry;
    }
  }
}

/// L^-H M L^-1, from L and Z = L^-1 J.
void block_gradient(const LaneMatrix& factor, const LaneMatrix& whitened, const Vector& weights, LaneMatrix& result) {
  for (Index i = 0; i < factor.rows(); ++i) {
    for (Index k = 0; k <= i; ++k) {
      result(i, k) = row_product(whitened, i, whitened, k) * Lane::Constant(-weights[i]);
      result(k, i) = conj(result(i, k));
    }
    result(i, i).re += weights[i];
  }
  solve_lower_adjoint(factor, result);
  result.adjoint_in_place();
  solve_lower_adjoint(factor, result);
}

/// Overwrites Z with L^-H diag(a) Z, whose products with the regressors' amplitudes are the trend's gradient.
void add_trend_gradient(const LaneMatrix& factor, const LaneMatrix& amplitudes, const Vector& weights,
                        const Lane& multiplicity, LaneMatrix& whitened, Matrix& by_trend) {
  if (by_trend.size() == 0) return;
  const Index outputs = factor.rows();
  for (Index i = 0; i < outputs; ++i) {
    for (Index s = 0; s < whitened.columns(); ++s) whitened(i, s) = whitened(i, s) * (weights[i] * multiplicity);
  }
  solve_lower_adjoint(factor, whitened);
  for (Index i = 0; i < outputs; ++i) {
    for (Index k = 0; k < by_trend.rows(); ++k) {
      by_trend(k, i) += row_product(amplitudes, (1 + k) * outputs + i, whitened, i).re.sum();
    }
  }
}

}  // namespace

Whittle::Whittle(const Communicator& comm, Log& log, const Observations& data, Lattice lattice, Index most_lags)
    : log_(log),
      lattice_(std::move(lattice)),
      outputs_(data.outputs),
      transform_(comm, tile_shape(lattice_.shape, outputs_, most_lags), outputs_),
      segments_(data, lattice_, transform_),
      blocks_(transform_),
      weights_(Vector::Zero(outputs_)) {
  const std::vector<Cell> lags = list_lags();
  overlaps_ = segments_.overlaps(lags);
  // c_ii(0) is 1 unless cells hold several values, and then it keeps them from counting as several cells.
  if (const Index zero = std::ranges::find(lags, Cell{}) - lags.begin(); zero < std::ssize(lags)) {
    for (int i = 0; i < outputs_; ++i) {
      weights_[i] = segments_.counts()[i] / std::max(1.0, overlaps_(zero, i * outputs_ + i)) /
                    static_cast<double>(cell_count(transform_.shape()));
    }
  }
  comm.sum_in_place(elements(weights_));
}

std::vector<Cell> Whittle::list_lags() {
  const GridShape& tile = transform_.shape();
  const Index row_cells = cell_count(tile) / tile[0];
  GridShape counts;
  Cell lowest{};
  for (int d = 0; d < lattice_.dimensions(); ++d) {
    lowest[d] = d == 0 ? transform_.cells().begin / row_cells : 1 - tile[d];
    counts.push_back(d == 0 ? transform_.cells().size() / row_cells : 2 * tile[d] - 1);
  }
  lags_.resize(tile.size());
  for (Index d = lattice_.dimensions() - 1, stride = 1; d >= 0; stride *= counts[d--]) {
    for (Index i = 0; i < counts[d]; ++i) {
      const Index lag = lowest[d] + i;
      lags_[d].push_back({static_cast<double>(lag), i * stride, d == 0 && lag == 0 ? 0.5 : 1});
    }
  }
  std::vector<Cell> lags(cell_count(counts));
  for (Index place = 0; place < std::ssize(lags); ++place) {
    Cell cell = cell_at(place, counts);
    for (int d = 0; d < lattice_.dimensions(); ++d) {
      lags[place][d] = lowest[d] + cell[d];
      cell[d] = wrap(lags[place][d], tile[d]);
    }
    folded_.push_back(transform_.offset(cell_number(cell, tile)));
  }
  return lags;
}

const std::vector<LaneMatrix>& Whittle::amplitudes(const TrendBasis& basis) {
  const auto [entry, is_new] = amplitudes_.try_emplace({basis.constant, basis.slopes, basis.covariates});
  if (is_new) entry->second = segments_.amplitudes(basis);
  return entry->second;
}

Likelihood Whittle::evaluate(const Process& process, bool gradient) {
  const Communicator& comm = transform_.comm();
  (void)amplitudes(process.trend.basis);
  const PhaseTimer timer("grid.whittle");
  const Vector noise = process.noise_variance + segments_.mean_known_noise();
  const Vector variance = process.covariance.at_zero().diagonal() + noise;
  for (const double jitter : kJitters) {
    load_mean_periodogram(process.covariance);
    Likelihood sum(process);
    if (comm.any(!add_frequencies(process, noise + jitter * variance, gradient, sum))) continue;
    if (jitter > 0) {
      log_.warn(fmt::format("a spectrum was not positive definite, so {:g} of the variance was added", jitter));
    }
    if (gradient) sum.by_kernel = pull_back(process.covariance);
    sum.sum_over(comm);
    return sum;
  }
  throw NumericalError(
      fmt::format("a spectrum is not positive definite, even with {:g} of the variance added", kJitters.back()));
}

void Whittle::load_mean_periodogram(const Covariance& covariance) {
  for (int k = 0; k < outputs_; ++k) blocks_.column(k).setZero();
  for_each_value_batch(covariance.terms(), outputs_, lattice_, lags_,
                       [&](const std::vector<Index>& places, const Matrix& values) {
                         for (int pair = 0; pair < values.cols(); ++pair) {
                           double* field = blocks_.column(pair % outputs_).data() + pair / outputs_;
                           for (Index lag = 0; lag < values.rows(); ++lag) {
                             field[folded_[places[lag]]] += overlaps_(places[lag], pair) * values(lag, pair);
                           }
                         }
                       });
  blocks_.transform_half();
}

bool Whittle::add_frequencies(const Process& process, const Vector& noise, bool gradient, Likelihood& sum) {
  const std::vector<LaneMatrix>& batches = amplitudes(process.trend.basis);
  if (batches.empty()) return true;
  add_to_counter("grid.frequencies", static_cast<double>(transform_.frequencies()));
  LaneMatrix factor(outputs_, outputs_), by_block(outputs_, outputs_), whitened(outputs_, batches[0].columns());
  for (Index first = 0; first < transform_.frequencies(); first += kLanes) {
    const LaneMatrix& batch = batches[first / kLanes];
    Lane multiplicity = Lane::Zero();
    for (Index f = first; f < std::min(first + kLanes, transform_.frequencies()); ++f) {
      multiplicity[f - first] = transform_.multiplicity(f);
    }
    blocks_.get(first, factor);
    for (int i = 0; i < outputs_; ++i) factor(i, i).re += weights_[i] > 0 ? noise[i] : 1;
    if (!cholesky_in_place(factor)) return false;
    subtract_trend(batch, process.trend.coefficients, whitened);
    solve_lower(factor, whitened);
    for (int i = 0; i < outputs_; ++i) {
      const Lane terms =
          (2 * std::numbers::pi * factor(i, i).re.square()).log() + row_product(whitened, i, whitened, i).re;
      sum.value -= weights_[i] * (multiplicity * terms).sum() / 2;
    }
    if (!gradient) continue;
    block_gradient(factor, whitened, weights_, by_block);
    blocks_.set(first, by_block);
    for (int i = 0; i < outputs_; ++i) sum.by_noise[i] -= (multiplicity * by_block(i, i).re).sum() / 2;
    add_trend_gradient(factor, batch, weights_, multiplicity, whitened, sum.by_trend);
  }
  return true;
}

Vector Whittle::pull_back(const Covariance& covariance) {
  for (int k = 0; k < outputs_; ++k) transform_.backward(blocks_.column(k));
  const PhaseTimer timer("grid.gradient");
  Vector adjoint = covariance.zero_adjoint();
  Matrix weights;
  Index first = 0;
  for (const auto& term : covariance.terms()) {
    const Index count = std::ssize(term->coefficients());
    for_each_lag_batch(term, lattice_, lags_, [&](const LagBatch& batch) {
      weights.resize(batch.lags.rows(), outputs_ * outputs_);
      for (int pair = 0; pair < weights.cols(); ++pair) {
        const double* field = blocks_.column(pair % outputs_).data() + pair / outputs_;
        for (Index lag = 0; lag < weights.rows(); ++lag) {
          const Index place = batch.places[lag];
          weights(lag, pair) = -batch.weights[lag] * overlaps_(place, pair) * field[folded_[place]];
        }
      }
      term->add_adjoint(batch.lags, weights, adjoint.segment(first, count));
    });
    first += count;
  }
  return covariance.pull_back(adjoint);
}

}  // namespace ggpcm::grid
