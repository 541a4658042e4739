#include "engines/grid/spectrum.hpp"

#include <numbers>

#include "engines/grid/cost.hpp"

namespace ggpcm::grid {
namespace {

/// Nothing on a box with a dimension of one cell, along which a spectrum would have to be integrated.
const ComponentTerm* as_component(const std::shared_ptr<const Term>& term, const Lattice& box) {
  return std::ranges::min(box.shape) > 1 ? dynamic_cast<const ComponentTerm*>(term.get()) : nullptr;
}

/// Bohman's window, whose transform is not negative, so a covariance stays one.
double window_at(double x) {
  return (1 - x) * std::cos(std::numbers::pi * x) + std::sin(std::numbers::pi * x) / std::numbers::pi;
}

/// One of each opposite pair of the lags that fall on this rank's cells.
LagGrid windowed_lags(const Torus& torus) {
  return own_lags(torus.transform(), [&](std::vector<AxisLag>& list, int d, Index index, Index place) {
    const Index size = torus.shape()[d];
    if (torus.box().period[d] > 0 || size == 1)
      return list.push_back({static_cast<double>(index), place, d == 0 ? 0.5 : 1});
    for (Index lag = d == 0 ? index : index - 2 * size; lag < 2 * size; lag += size) {
      const auto steps = static_cast<double>(lag);
      list.push_back(
          {steps, place, d == 0 && lag == 0 ? 0.5 : window_at(std::abs(steps) / static_cast<double>(2 * size))});
    }
  });
}

}  // namespace

void Blocks::multiply(const LaneMatrix& x, LaneMatrix& product, LaneMatrix& scratch) const {
  set_product(half.view().adjoint(), x.view(), scratch);
  product.reset(x.rows(), x.columns());
  for (Index i = 0; i < std::ssize(diagonal); ++i) {
    for (Index j = 0; j < x.columns(); ++j) product(i, j) = x(i, j) * diagonal[i];
  }
  add_product(half.view(), scratch.view(), product.target(), sign());
}

bool has_low_rank(const Covariance& covariance, const Lattice& box) {
  return covariance.outputs() > kFewOutputs &&
         std::ranges::all_of(covariance.terms(), [&](const auto& term) { return as_component(term, box) != nullptr; });
}

Spectrum::Spectrum(const Torus& torus, const Covariance& covariance, Vector noise)
    : torus_(torus),
      covariance_(covariance),
      noise_(std::move(noise)),
      low_rank_(has_low_rank(covariance, torus.box())),
      by_noise_(noise_.size(), Lane::Zero()) {
  Index place = 0;
  for (const auto& term : covariance.terms()) {
    if (const ComponentTerm* component = as_component(term, torus.box())) {
      components_.emplace_back(*component, torus, noise_.cwiseMax(1e-20));
      component_places_.push_back(place);
    } else {
      others_.push_back(term);
      other_places_.push_back(place);
    }
    place += std::ssize(term->coefficients());
  }
  if (others_.empty()) return;
  lags_ = windowed_lags(torus);
  other_blocks_.emplace(torus.transform());
  other_blocks_->load(others_, torus.box(), lags_);
  other_blocks_->transform_half();
}

bool Spectrum::load(const Frequencies& frequencies) {
  frequencies_ = &frequencies;
  Index columns = 0;
  for (ComponentSpectrum& component : components_) columns += component.load(frequencies);
  root_.reset(noise_.size(), columns);
  diagonal_.resize(noise_.size());
  for (Index i = 0; i < noise_.size(); ++i) diagonal_[i].setConstant(noise_[i]);
  labels_.clear();
  for (std::size_t q = 0; q < components_.size(); ++q) {
    const Index first = std::ssize(labels_);
    components_[q].add_to(diagonal_, root_, first, labels_);
    for (std::uint64_t& label : std::span(labels_).subspan(first)) label = label * components_.size() + q;
  }
  log_determinant_.setZero();
  if (!(low_rank_ ? factorise_low_rank() : factorise_whole())) return false;
  for (Index j = 0; j < factor_.rows(); ++j) log_determinant_ += 2 * factor_(j, j).re.log();
  divide_by_adjoint(factor_, inverse_.half);
  return log_determinant_.allFinite();
}

bool Spectrum::factorise_whole() {
  const Index outputs = noise_.size();
  factor_.reset(outputs, outputs);
  for (int k = 0; k < outputs && other_blocks_; ++k)
    frequencies_->gather(other_blocks_->column(k), factor_.target(), k);
  add_product(root_.view(), root_.view().adjoint(), factor_.target(), 1, Part::lower);
  for (Index i = 0; i < outputs; ++i) {
    factor_(i, i).re += diagonal_[i];
    for (Index k = i + 1; k < outputs; ++k) factor_(i, k) = {};
  }
  inverse_.half.set_identity(outputs);
  return cholesky_in_place(factor_);
}

// S^-1 = D^-1 - H H^H, where H = D^-1 V L^-H and L L^H = I + V^H D^-1 V.
bool Spectrum::factorise_low_rank() {
  inverse_.diagonal.resize(diagonal_.size());
  inverse_.half = root_;
  for (Index i = 0; i < root_.rows(); ++i) {
    log_determinant_ += diagonal_[i].log();
    const Lane precision = inverse_.diagonal[i] = diagonal_[i].inverse();
    for (Index j = 0; j < root_.columns(); ++j) inverse_.half(i, j) = root_(i, j) * precision;
  }
  factor_.set_identity(root_.columns());
  add_product(root_.view().adjoint(), inverse_.half.view(), factor_.target(), 1, Part::lower);
  return cholesky_in_place(factor_);
}

void Spectrum::draw(std::span<const Random> generators, LaneMatrix& draws) {
  const Index outputs = noise_.size(), count = std::ssize(generators);
  const LaneMatrix& root = low_rank_ ? root_ : factor_;
  scratch_.reset(root.columns(), count);
  draws.reset(outputs, count);
  for (Index j = 0; j < count; ++j) {
    std::array<std::uint64_t, kLanes> keys{};
    for (int lane = 0; lane < kLanes; ++lane) keys[lane] = generators[j].bits(frequencies_->number[lane]);
    const auto phases = [&](std::uint64_t label) {
      return phasor(Lane::NullaryExpr([&](Index lane) { return Random(keys[lane]).uniform(label); }));
    };
    for (Index i = 0; i < outputs && low_rank_; ++i) draws(i, j) = phases(2 * i + 1) * diagonal_[i].sqrt();
    for (Index k = 0; k < root.columns(); ++k) scratch_(k, j) = phases(2 * (low_rank_ ? labels_[k] : k));
  }
  add_product(root.view(), scratch_.view(), draws.target());
  const Lane& real = frequencies_->real;
  for (Index i = 0; i < outputs && real.sum() > 0; ++i) {
    for (Index j = 0; j < count; ++j) {
      draws(i, j) = {draws(i, j).re * (1 + (std::numbers::sqrt2 - 1) * real), draws(i, j).im * (1 - real)};
    }
  }
}

void Spectrum::pull(Weights& weights) {
  const Index outputs = noise_.size();
  if (other_blocks_ || weights.left.columns() > 2 * outputs) {
    set_product(weights.left.view(), weights.right.view().adjoint(), scratch_);
    std::swap(weights.left, scratch_);
    weights.right.set_identity(outputs);
  }
  totals_ = weights.diagonal;
  totals_.resize(outputs, Lane::Zero());
  for (Index i = 0; i < outputs; ++i) {
    for (Index j = 0; j < weights.left.columns(); ++j) totals_[i] += dot(weights.right(i, j), weights.left(i, j));
    by_noise_[i] += totals_[i];
  }
  for (ComponentSpectrum& component : components_) component.pull(weights, totals_);
  if (!other_blocks_) return;
  if (!other_weights_) other_weights_.emplace(torus_.transform());
  const Lane share = frequencies_->multiplicity.max(1).inverse();  // a backward transform counts the opposite too
  for (int k = 0; k < outputs; ++k) {
    for (Index i = 0; i < outputs; ++i) weights.left(i, k) = weights.left(i, k) * share;
    frequencies_->scatter(weights.left.view(), k, other_weights_->column(k));
  }
}

Vector Spectrum::take_adjoint() {
  Vector adjoint = Vector::Zero(covariance_.zero_adjoint().size() + noise_.size());
  for (std::size_t q = 0; q < components_.size(); ++q) {
    components_[q].flush(adjoint.segment(component_places_[q], std::ssize(components_[q].term().coefficients())));
  }
  for (Index i = 0; i < noise_.size(); ++i) {
    adjoint.tail(noise_.size())[i] = by_noise_[i].sum();
    by_noise_[i].setZero();
  }
  if (other_blocks_) flush_lags(adjoint);
  return adjoint;
}

void Spectrum::flush_lags(Vector& adjoint) {
  const GridTransform& transform = torus_.transform();
  const int outputs = torus_.outputs();
  if (!other_weights_) other_weights_.emplace(transform);
  for (int k = 0; k < outputs; ++k) transform.backward(other_weights_->column(k));
  Matrix weights;
  for (std::size_t q = 0; q < others_.size(); ++q) {
    for_each_lag_batch(others_[q], torus_.box(), lags_, [&](const LagBatch& batch) {
      weights.resize(batch.lags.rows(), outputs * outputs);
      for (Index lag = 0; lag < weights.rows(); ++lag) {
        const Index offset = transform.offset(batch.places[lag]);
        for (int pair = 0; pair < weights.cols(); ++pair) {
          weights(lag, pair) = 2 * batch.weights[lag] * other_weights_->column(pair % outputs)[offset + pair / outputs];
        }
      }
      others_[q]->add_adjoint(batch.lags, weights,
                              adjoint.segment(other_places_[q], std::ssize(others_[q]->coefficients())));
    });
  }
  for (int k = 0; k < outputs; ++k) other_weights_->column(k).setZero();
}

}  // namespace ggpcm::grid
