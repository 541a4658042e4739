#include "ggpcm/kernels/bump_term.hpp"

#include <Eigen/LU>
#include <cmath>
#include <numbers>

#include "ggpcm/data/observations.hpp"
#include "kernels/lanes.hpp"

namespace ggpcm {
namespace {

constexpr double kTwoPi = 2 * std::numbers::pi;
constexpr double kNegligible = 8.5;  // bump widths: exp(-8.5^2 / 2) = 2e-16
constexpr int kSegment = 17;         // bumps that one recurrence can span without underflow

/// The bumps of a lattice at a group of lags: bump (i, m, o) is inner[i] middle[m] outer[o].
struct LatticeBumps {
  std::vector<Lanes> inner, middle, outer;
};

/// Two packs of lanes, which is what the registers hold of a line of bumps.
struct TwoPacks {
  Pack low{}, high{};
  [[gnu::always_inline]] static TwoPacks of(const Lanes& lanes, Index first) {
    return {load_pack(lanes.data() + first), load_pack(lanes.data() + first + kPack)};
  }
  [[gnu::always_inline]] void store(Lanes& lanes, Index first) const {
    store_pack(low, lanes.data() + first);
    store_pack(high, lanes.data() + first + kPack);
  }
  [[gnu::always_inline]] TwoPacks operator*(const TwoPacks& other) const {
    return {low * other.low, high * other.high};
  }
  [[gnu::always_inline]] TwoPacks operator*(double scale) const { return {low * scale, high * scale}; }
  [[gnu::always_inline]] void operator+=(const TwoPacks& other) { low += other.low, high += other.high; }
};

/// The sum of height x bump over a lattice, and the sums weighted by the steps from the last inner and middle points.
struct LatticeSums {
  Lanes total, inner_steps, middle_steps;
};

/// Sums over the inner and middle axes. With kReverse, also adds weight x bump to by_height. kInner is the number of
/// inner points, or 0 for any.
template <int kInner, bool kReverse>
void sum_over_plane(const LatticeBumps& bumps, const double* heights, const Lanes& weight, Pack* by_heights,
                    LatticeSums& sums) {
  const Index count = kInner > 0 ? kInner : std::ssize(bumps.inner);
  const Lanes* inner = bumps.inner.data();
  for (Index first = 0; first < kLanes; first += Index{2} * kPack) {
    std::array<TwoPacks, kInner> held;
#pragma GCC unroll 9
    for (int i = 0; i < kInner; ++i) held[i] = TwoPacks::of(inner[i], first);
    const TwoPacks own_weight = TwoPacks::of(weight, first);
    TwoPacks total, inner_steps, middle_steps;
    const double* height = heights;
    Pack* by_height = by_heights;
    for (const Lanes& lanes : bumps.middle) {
      const TwoPacks middle = TwoPacks::of(lanes, first), scaled = middle * own_weight;
      // Summing the partial sums gives a first moment without a multiplication for each bump.
      TwoPacks row, rows;
#pragma GCC unroll 9
      for (Index i = 0; i < count; ++i) {
        const TwoPacks bump = kInner > 0 ? held[i] : TwoPacks::of(inner[i], first);
        if (kReverse && i > 0) rows += row;
        row += bump * *height++;
        if constexpr (kReverse) {
          *by_height = *by_height + bump.low * scaled.low + bump.high * scaled.high;
          ++by_height;
        }
      }
      if constexpr (kReverse) middle_steps += total, inner_steps += rows * middle;
      total += row * middle;
    }
    total.store(sums.total, first);
    if constexpr (kReverse) inner_steps.store(sums.inner_steps, first), middle_steps.store(sums.middle_steps, first);
  }
}

template <bool kReverse>
auto sum_over_plane_for(Index inner) {
  if (inner == 3) return sum_over_plane<3, kReverse>;
  if (inner == 5) return sum_over_plane<5, kReverse>;
  return inner == 9 ? sum_over_plane<9, kReverse> : sum_over_plane<0, kReverse>;
}

/// The bumps are separable, so the sum over the lattice is nested: over the first two axes that have more than one
/// point, and then over the rest. Axes with one point and the carrier make a common factor.
class BumpTerm final : public Term {
 public:
  explicit BumpTerm(const Bumps& bumps)
      : axes_(static_cast<int>(bumps.half_width.size())),
        pairs_(bumps.outputs * bumps.outputs),
        parts_(bumps.carrier.empty() ? 1 : 2),
        half_width_(bumps.half_width),
        spacing_(bumps.spacing.empty() ? std::vector<double>(axes_, 1.0) : bumps.spacing),
        points_(lattice_points(half_width_)),
        map_(values_of(bumps.map).reshaped<Eigen::RowMajor>(axes_, axes_)),
        carrier_(values_of(bumps.carrier)),
        delays_(values_of(bumps.delays)),
        coefficients_(bumps.real) {
    if (parts_ == 2) coefficients_.insert(coefficients_.end(), bumps.imaginary.begin(), bumps.imaginary.end());
    coefficients_.resize(parts_ * pairs_ * points_);
    heights_ = values_of(coefficients_);
    coefficients_.insert(coefficients_.end(), bumps.map.begin(), bumps.map.end());
    coefficients_.insert(coefficients_.end(), bumps.carrier.begin(), bumps.carrier.end());
    coefficients_.insert(coefficients_.end(), bumps.delays.begin(), bumps.delays.end());

    for (int a = 0; a < axes_; ++a) {
      if (half_width_[a] > 0) wide_axes_.push_back(a);
    }
    inner_ = wide_axes_.empty() ? 1 : 2 * half_width_[wide_axes_[0]] + 1;
    middle_ = wide_axes_.size() < 2 ? 1 : 2 * half_width_[wide_axes_[1]] + 1;
    outer_ = points_ / inner_ / middle_;
    centres_.resize(points_, axes_);
    for (int a = 0, stride = 1; a < axes_; stride *= 2 * half_width_[a++] + 1) {
      for (int d = 0; d < points_; ++d) {
        const int coordinate = d / stride % (2 * half_width_[a] + 1) - half_width_[a];
        centres_(d, a) = spacing_[a] * coordinate;
      }
      for (int j = 0; j < kSegment; ++j) decay_[a][j] = std::exp(-spacing_[a] * spacing_[a] * (j + 0.5));
    }
  }

  [[nodiscard]] const Reals& coefficients() const override { return coefficients_; }

  void add_values(const ConstMatrixRef& lags, MatrixRef values) const override {
    if (delays_.size() == 0) return add_pair_values(0, pairs_, lags, values);
    for (int pair = 0; pair < pairs_; ++pair) add_pair_values(pair, pairs_, lags, values.col(pair));
  }
  void add_pair_values(int pair, int /*pairs*/, const ConstMatrixRef& lags, MatrixRef values) const override {
    with_axes([&]<int kAxes>() { forward<kAxes>(pair, lags, values); });
  }
  void add_adjoint(const ConstMatrixRef& lags, const ConstMatrixRef& weights,
                   Eigen::Ref<Vector> adjoint) const override {
    if (delays_.size() == 0) return add_pair_adjoint(0, pairs_, lags, weights, adjoint);
    for (int pair = 0; pair < pairs_; ++pair) add_pair_adjoint(pair, pairs_, lags, weights.col(pair), adjoint);
  }
  void add_pair_adjoint(int pair, int /*pairs*/, const ConstMatrixRef& lags, const ConstMatrixRef& weights,
                        Eigen::Ref<Vector> adjoint) const override {
    with_axes([&]<int kAxes>() { reverse<kAxes>(pair, lags, weights, adjoint.data()); });
  }

  // A bump at c transforms to (2 pi)^(K/2) exp(-2 pi^2 |eta|^2 - 2 pi i eta.c) / |U|, where eta = U^-T nu.
  void add_spectrum(const ConstMatrixRef& frequencies, ComplexMatrix& total) const override {
    ComplexMatrix spectrum = ComplexMatrix::Zero(total.rows(), total.cols());
    const Eigen::PartialPivLU<Matrix> lu(map_);
    const Matrix inverse = lu.inverse();
    const double scale = std::pow(kTwoPi, axes_ / 2.0) / std::abs(lu.determinant()) / parts_;
    const Eigen::Map<const Matrix> heights(heights_.data(), points_, static_cast<Index>(parts_) * pairs_);
    for (int side = 0; side < parts_; ++side) {
      const double sign = side == 0 ? 1 : -1;
      Matrix shifted = frequencies;
      if (parts_ == 2) shifted.rowwise() -= sign * carrier_.transpose();
      const Matrix eta = shifted * inverse;
      const Vector exponent = -kTwoPi * kTwoPi / 2 * eta.rowwise().squaredNorm();
      Matrix cosines = Matrix::Zero(eta.rows(), points_), sines = cosines;
      for (Index f = 0; f < eta.rows(); ++f) {
        if (exponent[f] < -300) continue;
        const double envelope = scale * std::exp(exponent[f]);
        for (Index d = 0; d < points_; ++d) {
          const Complex wave = std::polar(envelope, -kTwoPi * eta.row(f).dot(centres_.row(d)));
          cosines(f, d) = wave.real();
          sines(f, d) = wave.imag();
        }
      }
      const Matrix real = cosines * heights, imaginary = sines * heights;
      spectrum.real() += real.leftCols(pairs_);
      spectrum.imag() += imaginary.leftCols(pairs_);
      if (parts_ == 2) {
        spectrum.real() -= sign * imaginary.rightCols(pairs_);
        spectrum.imag() += sign * real.rightCols(pairs_);
      }
    }
    for (int pair = 0; pair < pairs_ && delays_.size() > 0; ++pair) {
      for (Index f = 0; f < spectrum.rows(); ++f) {
        spectrum(f, pair) *= std::polar(1.0, -kTwoPi * frequencies(f, 0) * delay_of(pair));
      }
    }
    total += spectrum;
  }

  [[nodiscard]] Matrix inverse_scale() const override { return map_; }

  [[nodiscard]] Vector reach() const override {
    const Matrix inverse = map_.inverse();
    Vector reach = inverse.cwiseAbs().lazyProduct(centres_.bottomRows(1).transpose()) + 6.1 * inverse.rowwise().norm();
    if (delays_.size() > 0) reach[0] += delays_.maxCoeff() - delays_.minCoeff();
    return reach;
  }

 private:
  /// The bumps at one group of lags: those of part p are factor[p] times the lattice's.
  template <int kAxes>
  struct Basis : LatticeBumps {
    Basis(const BumpTerm& term, int pair) : delay(term.delay_of(pair)) {
      if (term.points_ == 1) return;
      inner.resize(term.inner_);
      middle.assign(term.middle_, Lanes::Ones());
      outer.assign(term.outer_, Lanes::Ones());
    }
    double delay;
    std::array<Lanes, kAxes> lag, u;
    std::array<Lanes, 2> factor;
    std::vector<Lanes> line;
  };

  [[nodiscard]] double delay_of(int pair) const {
    return delays_.size() > 0 ? delays_[pair / delays_.size()] - delays_[pair % delays_.size()] : 0;
  }

  template <class Call>
  void with_axes(Call call) const {
    static_assert(kMaxAxes == 4);
    if (axes_ == 1) call.template operator()<1>();
    if (axes_ == 2) call.template operator()<2>();
    if (axes_ == 3) call.template operator()<3>();
    if (axes_ == 4) call.template operator()<4>();
  }

  /// exp(-(u - spacing d)^2 / 2) for every d of an axis, from two exponentials a segment.
  void bumps_along(int axis, const Lanes& u, Lanes* bumps) const {
    const int count = 2 * half_width_[axis] + 1;
    const double spacing = spacing_[axis];
    for (int first = 0; first < count; first += kSegment) {
      const int length = std::min(kSegment, count - first);
      const Lanes v =
          (u - spacing * (first - half_width_[axis])).max(-kNegligible).min(spacing * (length - 1) + kNegligible);
      for (Index lane = 0; lane < kLanes; lane += Index{2} * kPack) {
        const TwoPacks own = TwoPacks::of(v, lane), rate = own * (spacing * std::numbers::log2e);
        const TwoPacks square = own * own * (-std::numbers::log2e / 2);
        const std::array powers = powers_of_two<4>({rate.low, rate.high, square.low, square.high});
        const TwoPacks growth{powers[0], powers[1]};
        TwoPacks bump{powers[2], powers[3]};
        Lanes* to = bumps + first;
        for (const double decay : std::span(decay_[axis]).first(length)) {
          bump.store(*to++, lane);
          bump = bump * (growth * decay);
        }
      }
    }
  }

  template <int kAxes>
  void fill_lattice(Basis<kAxes>& basis) const {
    bumps_along(wide_axes_[0], basis.u[wide_axes_[0]], basis.inner.data());
    if (middle_ > 1) bumps_along(wide_axes_[1], basis.u[wide_axes_[1]], basis.middle.data());
    Index filled = 1;
    for (std::size_t k = 2; k < wide_axes_.size(); ++k) {
      const int axis = wide_axes_[k], count = 2 * half_width_[axis] + 1;
      if (k > 2) basis.line.resize(count);
      bumps_along(axis, basis.u[axis], k == 2 ? basis.outer.data() : basis.line.data());
      for (Index d = count - 1; k > 2 && d >= 0; --d) {
        for (Index o = 0; o < filled; ++o) basis.outer[d * filled + o] = basis.outer[o] * basis.line[d];
      }
      filled *= count;
    }
  }

  /// False if all these lags are out of reach.
  template <int kAxes>
  bool fill(Basis<kAxes>& basis, const ConstMatrixRef& lags, Index first, Index count) const {
    for (int a = 0; a < kAxes; ++a) basis.lag[a] = load_lanes(lags.col(a).data() + first, count);
    basis.lag[0] -= basis.delay;
    Lanes narrow = Lanes::Zero(), outside = Lanes::Zero();
#pragma GCC unroll 4
    for (int a = 0; a < kAxes; ++a) {
      Lanes u = map_(a, 0) * basis.lag[0];
#pragma GCC unroll 4
      for (int b = 1; b < kAxes; ++b) u += map_(a, b) * basis.lag[b];
      basis.u[a] = u;
      if (half_width_[a] == 0) {
        narrow += u * u;
      } else {
        outside += (u.abs() - spacing_[a] * half_width_[a]).max(0.0).square();
      }
    }
    if (!any_below(narrow + outside, kNegligible * kNegligible) && map_is_finite_) return false;
    basis.factor[0].setOnes();
    if (wide_axes_.size() < kAxes) basis.factor[0] = exp_of(-0.5 * narrow.min(100.0));
    if (parts_ == 2) {
      Lanes turns = Lanes::Zero();
      for (int a = 0; a < kAxes; ++a) turns += carrier_[a] * basis.lag[a];
      const auto [cosine, sine] = cos_and_sin(turns);
      basis.factor = {basis.factor[0] * cosine, -basis.factor[0] * sine};
    }
    if (points_ > 1) fill_lattice(basis);
    return true;
  }

  [[nodiscard]] Index first_height(int part, Index pair) const { return points_ * (pair + pairs_ * part); }

  template <int kAxes>
  [[gnu::flatten]] void forward(int first_pair, const ConstMatrixRef& lags, MatrixRef& values) const {
    Basis<kAxes> basis(*this, first_pair);
    const auto sum_plane = sum_over_plane_for<false>(inner_);
    LatticeSums sums;
    for (Index first = 0; first < lags.rows(); first += kLanes) {
      const Index count = std::min(kLanes, lags.rows() - first);
      if (!fill(basis, lags, first, count)) continue;
      for (Index p = 0; p < values.cols(); ++p) {
        Lanes total = Lanes::Zero();
        for (int part = 0; part < parts_; ++part) {
          const double* height = &heights_[first_height(part, first_pair + p)];
          Lanes sum = Lanes::Constant(points_ == 1 ? *height : 0.0);
          for (const Lanes& outer : basis.outer) {
            sum_plane(basis, height, outer, nullptr, sums);
            sum += sums.total * outer;
            height += inner_ * middle_;
          }
          total += sum * basis.factor[part];
        }
        add_lanes(total, &values(first, p), count);
      }
    }
  }

  /// The reverse pass of one pair and part over the lattice. Returns the sum of height x bump, without the factor, and
  /// adds the sums of weight x height x bump x centre to `moment`.
  template <int kAxes>
  Lanes reverse_lattice(const Basis<kAxes>& basis, const Lanes& weight, const double* height, Pack* by_height,
                        std::array<Lanes, kAxes>& moment) const {
    const auto sum_plane = sum_over_plane_for<true>(inner_);
    const Index plane = inner_ * middle_;
    Lanes sum = Lanes::Zero(), inner_steps = Lanes::Zero(), middle_steps = Lanes::Zero();
    LatticeSums sums;
    for (Index o = 0; o < outer_; ++o) {
      const Lanes& outer = basis.outer[o];
      const Lanes scaled = weight * outer;
      sum_plane(basis, height + o * plane, scaled, by_height + o * plane, sums);
      sum += sums.total * outer;
      inner_steps += sums.inner_steps * outer;
      middle_steps += sums.middle_steps * outer;
      for (std::size_t k = 2; k < wide_axes_.size(); ++k) {
        moment[wide_axes_[k]] += centres_(o * plane, wide_axes_[k]) * sums.total * scaled;
      }
    }
    const auto add_moment = [&](int axis, const Lanes& steps) {
      moment[axis] += spacing_[axis] * (half_width_[axis] * sum - steps) * weight;
    };
    add_moment(wide_axes_[0], inner_steps);
    if (middle_ > 1) add_moment(wide_axes_[1], middle_steps);
    return sum;
  }

  template <int kAxes>
  [[gnu::flatten]] void reverse(int first_pair, const ConstMatrixRef& lags, const ConstMatrixRef& weights,
                                double* adjoint) const {
    Basis<kAxes> basis(*this, first_pair);
    Lanes by_lag = Lanes::Zero();  // on the first axis
    std::vector<Pack> by_heights(weights.cols() * parts_ * points_);
    std::array<Lanes, kAxes*(kAxes + 1)> by_geometry;  // the map, then the carrier
    by_geometry.fill(Lanes::Zero());
    for (Index first = 0; first < lags.rows(); first += kLanes) {
      const Index count = std::min(kLanes, lags.rows() - first);
      if (!fill(basis, lags, first, count)) continue;
      Lanes total = Lanes::Zero(), by_angle = Lanes::Zero();
      std::array<Lanes, kAxes> moment;
      for (Lanes& lanes : moment) lanes.setZero();
      Pack* by_height = by_heights.data();
      for (Index p = 0; p < weights.cols(); ++p) {
        const Lanes weight = load_lanes(weights.col(p).data() + first, count);
        for (int part = 0; part < parts_; ++part, by_height += points_) {
          const double* height = &heights_[first_height(part, first_pair + p)];
          const Lanes scaled = weight * basis.factor[part];
          Lanes sum = Lanes::Constant(*height);
          if (points_ == 1) {
            for (Index lane = 0; lane < kLanes; lane += kPack) *by_height += load_pack(scaled.data() + lane);
          } else {
            sum = reverse_lattice<kAxes>(basis, scaled, height, by_height, moment);
          }
          total += sum * scaled;
          if (parts_ == 2) by_angle += (part == 0 ? kTwoPi : -kTwoPi) * sum * weight * basis.factor[1 - part];
        }
      }
#pragma GCC unroll 4
      for (int a = 0; a < kAxes; ++a) {
        const Lanes by_u = moment[a] - basis.u[a] * total;
#pragma GCC unroll 4
        for (int b = 0; b < kAxes; ++b) by_geometry[a * kAxes + b] += by_u * basis.lag[b];
        if (parts_ == 2) by_geometry[kAxes * kAxes + a] += by_angle * basis.lag[a];
        if (delays_.size() > 0) by_lag += by_u * map_(a, 0);
      }
      if (delays_.size() > 0 && parts_ == 2) by_lag += by_angle * carrier_[0];
    }
    const Pack* by_height = by_heights.data();
    for (Index p = 0; p < weights.cols(); ++p) {
      for (int part = 0; part < parts_; ++part) {
        for (Index d = 0; d < points_; ++d)
          adjoint[first_height(part, first_pair + p) + d] += sum_of_lanes(*by_height++);
      }
    }
    for (Index k = 0; k < map_.size() + carrier_.size(); ++k) adjoint[heights_.size() + k] += by_geometry[k].sum();
    if (delays_.size() == 0) return;
    double* by_delays = adjoint + coefficients_.size() - delays_.size();
    by_delays[first_pair / delays_.size()] -= by_lag.sum();
    by_delays[first_pair % delays_.size()] += by_lag.sum();
  }

  int axes_, pairs_, parts_;
  std::vector<int> half_width_, wide_axes_;
  std::vector<double> spacing_;
  Index points_, inner_ = 1, middle_ = 1, outer_ = 1;
  Matrix map_;
  bool map_is_finite_ = map_.allFinite();  // or else NaNs must reach the values
  Vector carrier_, delays_;
  Reals coefficients_;  // the heights' real and imaginary parts, the map, the carrier, the delays
  Vector heights_;
  Matrix centres_;  // points x axes
  std::array<std::array<double, kSegment>, kMaxAxes> decay_{};
};

}  // namespace

std::shared_ptr<const Term> make_bump_term(const Bumps& bumps) { return std::make_shared<BumpTerm>(bumps); }

}  // namespace ggpcm
