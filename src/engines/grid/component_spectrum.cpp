#include "engines/grid/component_spectrum.hpp"

#include <Eigen/LU>
#include <numbers>
#include <utility>

namespace ggpcm::grid {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
constexpr double kDrowned = 1e-5;      // a ratio of signal to noise
constexpr double kLongestShare = 0.4;  // of the torus
constexpr int kCapSharpness = 8;

Vector sums_of(const std::vector<Lane>& lanes) {
  Vector sums(lanes.size());
  std::ranges::transform(lanes, sums.begin(), [](const Lane& lane) { return lane.sum(); });
  return sums;
}

ComplexMatrix sums_of(const LaneMatrix& lanes) {
  return ComplexMatrix::NullaryExpr(lanes.rows(), lanes.columns(), [&](Index i, Index j) {
    return Complex(lanes(i, j).re.sum(), lanes(i, j).im.sum());
  });
}

}  // namespace

ComponentSpectrum::ComponentSpectrum(const ComponentTerm& term, const Torus& torus, const Vector& noise)
    : term_(&term),
      torus_(&torus),
      outputs_(term.factors().mixing.rows()),
      latents_(term.factors().mixing.cols()),
      points_(lattice_points(term.half_width())),
      axes_(torus.box().dimensions()),
      steps_(axes_),
      stretch_(Vector::Ones(axes_)),
      places_(points_, axes_) {
  const ComponentTerm::Factors& f = term.factors();
  for (int d = 0; d < axes_; ++d) {
    const int a = torus.box().axis[d];
    steps_[a] = torus.box().step[d];
    const double share = 1 / (f.map.col(a).norm() * std::abs(steps_[a]) * static_cast<double>(torus.shape()[d]));
    if (torus.box().period[d] > 0) continue;
    stretch_[a] = std::pow(1 + std::pow(share / kLongestShare, kCapSharpness), 1.0 / kCapSharpness);
  }
  map_ = f.map * stretch_.asDiagonal();
  const Eigen::PartialPivLU<Matrix> lu(map_);
  inverse_ = lu.inverse();
  scale_ = std::pow(kTurn, static_cast<double>(axes_) / 2) / std::abs(lu.determinant() * steps_.prod());
  if (f.carrier.size() > 0) scale_ /= 2;
  double power = f.mixing.rowwise().squaredNorm().cwiseQuotient(noise).sum() * f.filter.squaredNorm();
  if (f.own.size() > 0) power += f.own.cwiseAbs2().cwiseQuotient(noise).sum();
  cut_ = std::clamp(std::log(scale_ * power / kDrowned), 0.0, 60.0);
  if (!(cut_ > 0)) cut_ = 0;
  radius_ = std::sqrt(2 * cut_) / kTurn * map_.colwise().norm().transpose().cwiseProduct(steps_.cwiseAbs());
  for (Index m = 0; m < points_; ++m) {
    std::ranges::copy(lattice_point(term.half_width(), m), places_.row(m).begin());
  }
}

Index ComponentSpectrum::load(const Frequencies& frequencies) {
  alias_count_ = group_count_ = 0;
  load_side(frequencies, false);
  if (term_->factors().carrier.size() > 0) load_side(frequencies, true);
  return group_count_ * latents_;
}

void ComponentSpectrum::load_side(const Frequencies& frequencies, bool opposite) {
  const Vector& carrier = term_->factors().carrier;
  std::array<Lane, kMaxAxes> cycles, nu;
  Cell lowest{}, highest{};
  for (int d = 0; d < axes_; ++d) {
    const int a = torus_->box().axis[d];
    cycles[a] = (opposite ? -1 : 1) * frequencies.cycles[d];
    const double centre = carrier.size() > 0 ? carrier[a] * steps_[a] : 0;
    lowest[a] = static_cast<Index>(std::ceil(centre - radius_[a] - cycles[a].maxCoeff()));
    highest[a] = static_cast<Index>(std::floor(centre + radius_[a] - cycles[a].minCoeff()));
    if (highest[a] < lowest[a]) return;
  }
  for (Cell shift = lowest; shift[0] <= highest[0];) {
    for (int a = 0; a < axes_; ++a) nu[a] = (cycles[a] + static_cast<double>(shift[a])) * (1 / steps_[a]);
    add_alias(nu, opposite, term_->factors().delays.size() > 0 ? shift[0] : 0);
    for (Index a = axes_ - 1; ++shift[a] > highest[a] && a > 0; --a) shift[a] = lowest[a];
  }
}

void ComponentSpectrum::add_alias(const std::array<Lane, kMaxAxes>& nu, bool opposite, Index shift) {
  const Vector& carrier = term_->factors().carrier;
  if (alias_count_ == std::ssize(aliases_)) aliases_.emplace_back();
  Alias& alias = aliases_[alias_count_];
  Lane exponent = Lane::Zero();
  for (int a = 0; a < axes_; ++a) {
    Lane eta = Lane::Zero();
    for (int b = 0; b < axes_; ++b) eta += inverse_(b, a) * (nu[b] - (carrier.size() > 0 ? carrier[b] : 0));
    exponent += kTurn * kTurn / 2 * eta.square();
    alias.eta[a] = eta;
  }
  if (!(exponent.minCoeff() < cut_)) return;
  alias.gain = scale_ * (-exponent.min(cut_)).exp();
  alias.gain = (exponent < cut_).select(alias.gain, 0);
  set_waves(alias);
  set_product(alias.waves.view(), taps(), alias.filter);

  if (group_count_ == 0 || groups_[group_count_ - 1].opposite != opposite || groups_[group_count_ - 1].shift != shift) {
    if (group_count_ == std::ssize(groups_)) groups_.emplace_back();
    Group& fresh = groups_[group_count_++];
    fresh.opposite = opposite;
    fresh.shift = shift;
    fresh.aliases.begin = alias_count_;
    fresh.gain.setZero();
    fresh.first_frequency = (opposite ? -1 : 1) * nu[0];
    fresh.core.reset(latents_, latents_);
  }
  Group& group = groups_[group_count_ - 1];
  group.aliases.end = ++alias_count_;
  group.gain += alias.gain;
  const LaneView filter = filter_of(alias);
  first_.reset(latents_, latents_);
  for (Index l = 0; l < latents_; ++l) {
    for (Index j = 0; j < latents_; ++j) first_(l, j) = filter(l, j) * alias.gain;
  }
  add_product(first_.view().conjugate(opposite), filter.adjoint().conjugate(opposite), group.core.target());
}

void ComponentSpectrum::set_waves(Alias& alias) const {
  if (alias.waves.columns() == 0) alias.waves.reset(1, points_);
  ComplexLane* middle = &alias.waves(0, points_ / 2);
  middle->re.setOnes();
  for (Index a = 0, filled = 1; a < axes_; filled *= 2 * term_->half_width()[a++] + 1) {
    if (term_->half_width()[a] == 0) continue;
    const ComplexLane step = phasor(-alias.eta[a]);
    for (Index m = filled / 2 + 1; m <= filled / 2 + filled * term_->half_width()[a]; ++m) {
      middle[m] = middle[m - filled] * step;
      middle[-m] = conj(middle[m]);
    }
  }
}

LaneView ComponentSpectrum::filter_of(const Alias& alias) const {
  return {&alias.filter(0, 0), latents_, latents_, 1, latents_};
}

PlainView ComponentSpectrum::taps() const {
  return {term_->factors().filter.data(), points_, latents_ * latents_, latents_ * latents_, 1};
}

void ComponentSpectrum::delay_rows(const Group& group, double sign, const View<ComplexLane>& rows) const {
  const Vector& delays = term_->factors().delays;
  for (Index i = 0; i < delays.size(); ++i) {
    const ComplexLane turn = phasor(sign * delays[i] * group.first_frequency);
    for (Index j = 0; j < rows.columns; ++j) rows(i, j) = rows(i, j) * turn;
  }
}

void ComponentSpectrum::add_to(std::vector<Lane>& diagonal, LaneMatrix& root, Index first,
                               std::vector<std::uint64_t>& labels) {
  const ComponentTerm::Factors& f = term_->factors();
  for (const Group& group : std::span(groups_).first(group_count_)) {
    for (Index i = 0; i < f.own.size(); ++i) diagonal[i] += f.own[i] * f.own[i] * group.gain;
    // The core is singular where a lane has no alias, and may be nearly so anywhere.
    Lane trace = Lane::Zero();
    first_ = group.core;
    for (Index l = 0; l < latents_; ++l) trace += first_(l, l).re;
    for (Index l = 0; l < latents_; ++l) {
      first_(l, l).re += 1e-13 * trace + 1e-60;
      for (Index j = l + 1; j < latents_; ++j) first_(l, j) = {};
      labels.push_back(((group.shift * 2 + (group.opposite ? 1 : 0)) * latents_ + l));
    }
    if (!cholesky_in_place(first_)) diagonal[0].setConstant(NAN);
    const View<ComplexLane> columns = root.target().middle_columns(first, latents_);
    add_product(view_of(f.mixing).conjugate(group.opposite), first_.view(), columns);
    delay_rows(group, -1, columns);
    first += latents_;
  }
}

void ComponentSpectrum::pull(const Weights& weights, const std::vector<Lane>& totals) {
  if (group_count_ == 0) return;
  const ComponentTerm::Factors& f = term_->factors();
  if (!std::exchange(pulled_, true)) {
    by_mixing_.reset(outputs_, latents_);
    by_taps_.reset(points_, latents_ * latents_);
    by_own_.assign(f.own.size(), Lane::Zero());
    by_delays_.assign(f.delays.size(), Lane::Zero());
    by_eta_.assign(axes_, Lane::Zero());
    by_eta_moments_.assign(axes_ * axes_, Lane::Zero());
    by_log_scale_.setZero();
  }
  Lane by_own_gain = Lane::Zero();
  for (Index i = 0; i < f.own.size(); ++i) by_own_gain += f.own[i] * f.own[i] * totals[i];
  for (const Group& group : std::span(groups_).first(group_count_)) {
    for (Index i = 0; i < f.own.size(); ++i) by_own_[i] += 2 * f.own[i] * totals[i] * group.gain;
    pull_group(group, weights);
    for (Index k = group.aliases.begin; k < group.aliases.end; ++k) {
      pull_alias(aliases_[k], by_core_.view().conjugate(group.opposite), by_own_gain);
    }
  }
}

// With T = P^H weights P B, the derivative in the core G is B^H T, and that in B is 2 T G.
void ComponentSpectrum::pull_group(const Group& group, const Weights& weights) {
  const ComponentTerm::Factors& f = term_->factors();
  const PlainView mixing = view_of(f.mixing).conjugate(group.opposite);
  const bool delayed = f.delays.size() > 0;
  if (delayed) {
    delay_rows(group, 1, (left_ = weights.left).target());
    delay_rows(group, 1, (right_ = weights.right).target());
  }
  const auto entry = [&](Index i, Index l) {
    return ComplexLane{Lane::Constant(f.mixing(i, l).real()),
                       Lane::Constant(group.opposite ? -f.mixing(i, l).imag() : f.mixing(i, l).imag())};
  };
  set_product((delayed ? right_ : weights.right).view().adjoint(), mixing, first_);
  set_product((delayed ? left_ : weights.left).view(), first_.view(), second_);
  for (Index i = 0; i < std::ssize(weights.diagonal); ++i) {
    for (Index l = 0; l < latents_; ++l) second_(i, l) += entry(i, l) * weights.diagonal[i];
  }
  set_product(mixing.adjoint(), second_.view(), by_core_);
  add_product(second_.view().conjugate(group.opposite), group.core.view().conjugate(group.opposite),
              by_mixing_.target(), 2);
  if (!delayed) return;
  set_product(second_.view(), group.core.view(), third_);
  for (Index i = 0; i < outputs_; ++i) {
    for (Index l = 0; l < latents_; ++l) {
      by_delays_[i] += 2 * kTurn * group.first_frequency * (conj(third_(i, l)) * entry(i, l)).im;
    }
  }
}

void ComponentSpectrum::pull_alias(const Alias& alias, const LaneView& by_core, const Lane& by_own_gain) {
  LaneMatrix& by_filter = first_;
  by_filter.reset(1, latents_ * latents_);
  add_product(by_core, filter_of(alias), {&by_filter(0, 0), latents_, latents_, 1, latents_});
  Lane by_log_gain = by_own_gain;
  for (Index k = 0; k < by_filter.columns(); ++k) {
    by_log_gain += dot(alias.filter(0, k), by_filter(0, k));
    by_filter(0, k) = by_filter(0, k) * (2 * alias.gain);
  }
  by_log_gain *= alias.gain;
  by_log_scale_ += by_log_gain;
  std::array<Lane, kMaxAxes> by_eta;
  for (int a = 0; a < axes_; ++a) by_eta[a] = -kTurn * kTurn * alias.eta[a] * by_log_gain;
  add_product(alias.waves.view().adjoint(), by_filter.view(), by_taps_.target());
  if (points_ > 1) {
    set_product(by_filter.view().conjugate(), taps().transpose(), second_);
    for (Index m = 0; m < points_; ++m) {
      const Lane by_turns = kTurn * (second_(0, m) * alias.waves(0, m)).im;
      for (int a = 0; a < axes_; ++a) by_eta[a] += places_(m, a) * by_turns;
    }
  }
  for (int b = 0; b < axes_; ++b) {
    by_eta_[b] += by_eta[b];
    for (int a = 0; a < axes_; ++a) by_eta_moments_[a + axes_ * b] += alias.eta[a] * by_eta[b];
  }
}

void ComponentSpectrum::flush(const Eigen::Ref<Vector>& adjoint) {
  if (!std::exchange(pulled_, false)) return;
  const ComponentTerm::Factors& f = term_->factors();
  Matrix moments = sums_of(by_eta_moments_).reshaped(axes_, axes_);
  moments.diagonal().array() += by_log_scale_.sum();
  Matrix by_map = -moments.lazyProduct(inverse_.transpose());
  for (int a = 0; a < axes_; ++a) {
    // d log stretch / d log |U_a| = stretch^-sharpness - 1
    const double along = by_map.col(a).dot(f.map.col(a)) / f.map.col(a).squaredNorm();
    by_map.col(a) = stretch_[a] * (by_map.col(a) + (std::pow(stretch_[a], -kCapSharpness) - 1) * along * f.map.col(a));
  }
  const ComplexMatrix by_taps = sums_of(by_taps_).transpose();
  const Vector by_carrier = -inverse_.lazyProduct(sums_of(by_eta_));
  term_->add_factor_adjoint({sums_of(by_mixing_), by_taps.reshaped(latents_, latents_ * points_), sums_of(by_own_),
                             by_map, by_carrier.head(f.carrier.size()), sums_of(by_delays_)},
                            adjoint);
}

}  // namespace ggpcm::grid
