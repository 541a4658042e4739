#include "engines/gaussian_terms.hpp"

#include <Eigen/LU>
#include <algorithm>
#include <cmath>
#include <numbers>

namespace ggpcm {
namespace {

constexpr Index kPointsAtOnce = 4;
constexpr double kVanishing = 54;  // 2^-54 is lost in rounding
constexpr double kSmallest = 80;   // smaller powers would make subnormal products, which are slow

/// exp(-|u|^2 / 2) = 2^-|scale u|^2
double power_scale() { return std::sqrt(std::numbers::log2e / 2); }

Index padded(Index points) { return (points + kPointsAtOnce - 1) / kPointsAtOnce * kPointsAtOnce; }

/// visit(number, a, b) for b <= a
template <class Visit>
[[gnu::always_inline]] inline void for_each_moment(int axes, Visit visit) {
#pragma GCC unroll 4
  for (int a = 0; a < axes; ++a) {
#pragma GCC unroll 4
    for (int b = 0; b <= a; ++b) visit(a * (a + 1) / 2 + b, a, b);
  }
}

}  // namespace

std::optional<GaussianTerms::Gaussian> GaussianTerms::recognise(const Term& term, int axes, int outputs) {
  constexpr Index kTrials = 3;
  constexpr double kRounding = 1e-12;
  const int pairs = outputs * outputs;
  Gaussian gaussian{.term = &term, .map = term.inverse_scale()};
  const Matrix inverse = gaussian.map.inverse();
  // Sines of whole numbers have no pattern that a term could share. The first lag is 0.
  const auto irregular = [](Index i, Index j) { return std::sin(static_cast<double>(i * (i + 7 * j + 1))); };
  const Matrix u = Matrix::NullaryExpr(1 + kTrials, axes, irregular), lags = u.lazyProduct(inverse.transpose());
  if (!lags.allFinite()) return {};
  const Vector shape = (-0.5 * u.rowwise().squaredNorm()).array().exp();
  Matrix values = Matrix::Zero(lags.rows(), pairs);
  term.add_values(lags, values);
  if (!((values - shape * values.row(0)).norm() <= kRounding * values.norm())) return {};

  gaussian.heights = values.row(0).reshaped(outputs, outputs).transpose();
  if (!(gaussian.heights.cwiseAbs().maxCoeff(&gaussian.row, &gaussian.column) > 0)) return {};
  gaussian.lags.resize(axes * (axes + 1) / 2, axes);
  const Matrix weights = Matrix::NullaryExpr(lags.rows(), pairs, irregular);
  const Vector weighted = weights.cwiseProduct(values).rowwise().sum();
  gaussian.by_heights = (weights.transpose() * shape).reshaped(outputs, outputs).transpose();
  for_each_moment(axes, [&](int m, int a, int b) {
    gaussian.lags.row(m) = inverse.col(a) + (a == b ? 0.0 : 1.0) * inverse.col(b);
    gaussian.moments[m][0] = weighted.dot(lags.col(a).cwiseProduct(lags.col(b)));
  });
  Vector expected = Vector::Zero(std::ssize(term.coefficients())), got = expected;
  term.add_adjoint(lags, weights, expected);
  flush(gaussian, got);
  if (!((got - expected).norm() <= kRounding * expected.norm())) return {};
  return gaussian;
}

void GaussianTerms::flush(Gaussian& gaussian, Eigen::Ref<Vector> adjoint) {
  using Small = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, 0, kMaxAxes, kMaxAxes>;
  const auto axes = static_cast<int>(gaussian.map.rows()), outputs = static_cast<int>(gaussian.heights.rows());
  Small moments(axes, axes);
  for_each_moment(axes,
                  [&](int m, int a, int b) { moments(a, b) = moments(b, a) = sum_of_lanes(gaussian.moments[m]); });
  moments = Small(gaussian.map.lazyProduct(moments)).lazyProduct(gaussian.map.transpose());
  moments /= gaussian.heights(gaussian.row, gaussian.column);
  // sum_m c_m u_m u_m^T is to be that matrix, and lag 0 takes back what the c_m add to the height's sum.
  Vector weights(gaussian.lags.rows());
  for_each_moment(axes, [&](int m, int a, int b) {
    const double c = a == b ? 2 * moments(a, a) - moments.col(a).sum() : moments(a, b);
    gaussian.by_heights(gaussian.row, gaussian.column) -= c;
    weights[m] = c * std::exp(a == b ? 0.5 : 1.0);
  });
  gaussian.term->add_pair_adjoint(static_cast<int>(gaussian.row * outputs + gaussian.column), outputs * outputs,
                                  gaussian.lags, weights, adjoint);
  gaussian.by_heights.transposeInPlace();
  gaussian.term->add_adjoint(Matrix::Zero(1, axes), Matrix::Map(gaussian.by_heights.data(), 1, gaussian.heights.size()),
                             adjoint);
  gaussian.by_heights.setZero();
  gaussian.moments = {};
}

void GaussianTerms::reset(const Covariance& covariance) {
  covariance_ = &covariance;
  axes_ = covariance.axes();
  outputs_ = covariance.outputs();
  clear();
  for (const auto& term : covariance.terms()) {
    if (auto gaussian = recognise(*term, axes_, outputs_)) gaussians_.push_back(std::move(*gaussian));
  }
  heights_.resize(size() * outputs_);
  by_heights_.assign(outputs_, Pack{});
}

Terms GaussianTerms::others() const {
  Terms terms = covariance_->terms();
  std::erase_if(terms, [&](const auto& term) { return std::ranges::count(gaussians_, term.get(), &Gaussian::term); });
  return terms;
}

Vector GaussianTerms::take_adjoint(const Vector& of_others) {
  Vector adjoint = covariance_->zero_adjoint();
  Index offset = 0, other = 0;
  auto next = gaussians_.begin();
  for (const auto& term : covariance_->terms()) {
    const Index count = std::ssize(term->coefficients());
    if (next != gaussians_.end() && next->term == term.get()) {
      flush(*next++, adjoint.segment(offset, count));
    } else {
      adjoint.segment(offset, count) = of_others.segment(other, count);
      other += count;
    }
    offset += count;
  }
  return adjoint;
}

void GaussianTerms::map_columns(const Entries& columns) {
  const Index points = columns.points();
  if (mapped_.rows() < padded(points) * axes_ || mapped_.cols() != size()) {
    mapped_.resize(padded(points) * axes_, size());
  }
  for (Index q = 0; q < size(); ++q) {
    for (Index a = 0; a < axes_; ++a) {
      double* u = &mapped_(a * padded(points), q);
      std::fill_n(u, padded(points), 0.0);
      for (int b = 0; b < axes_; ++b) {
        const double scale = power_scale() * gaussians_[q].map(a, b), origin = origin_[b];
        const double* x = columns.coordinates_[b].data();
#pragma omp simd
        for (Index p = 0; p < points; ++p) u[p] += scale * (x[p] - origin);
      }
    }
  }
  mapped_points_ = padded(points);
}

GaussianTerms::Strip GaussianTerms::strip_at(const Pairing& pairing, Index first) const {
  const Entries& rows = pairing.rows;
  Strip strip{.first = first, .count = std::min<Index>(kPack, rows.size() - first)};
  strip.columns = pairing.lower ? first + strip.count : pairing.columns.size();
  strip.points = pairing.columns.point_of_entry_[strip.columns - 1] + 1;
  strip.padded_points = padded(strip.points);
  strip.consecutive_outputs = true;
  for (int lane = 0; lane < kPack; ++lane) {
    const Index row = std::min(first + lane, rows.size() - 1);
    for (int a = 0; a < axes_; ++a) strip.x[a][lane] = rows.coordinates_[a][rows.point_of_entry_[row]];
    strip.outputs[lane] = rows.output(row);
    strip.consecutive_outputs = strip.consecutive_outputs && rows.output(row) == rows.output(first) + lane;
  }
  return strip;
}

void GaussianTerms::gather_heights(const Strip& strip) {
  Pack* to = heights_.data();
  for (const Gaussian& gaussian : gaussians_) {
    for (int k = 0; k < outputs_; ++k, ++to) {
      const double* column = &gaussian.heights(0, k);
      if (strip.consecutive_outputs) {
        *to = load_pack(column + strip.outputs[0]);
      } else {
        Pack gathered{};
#pragma GCC unroll 8
        for (int lane = 0; lane < kPack; ++lane) gathered[lane] = column[strip.outputs[lane]];
        *to = gathered;
      }
    }
  }
}

template <int kAxes>
void GaussianTerms::exponentials(const Strip& strip, Index term, Pack* out) const {
  std::array<Pack, kAxes> u{};
  for (int a = 0; a < kAxes; ++a) {
    for (int b = 0; b < kAxes; ++b) u[a] += power_scale() * gaussians_[term].map(a, b) * (strip.x[b] - origin_[b]);
  }
  const double* mapped = &mapped_(0, term);
  const Index stride = mapped_points_, points = strip.padded_points;
  for (Index first = 0; first < points; first += kPointsAtOnce) {
    std::array<Pack, kPointsAtOnce> powers{};
    Pack largest = broadcast(-kSmallest);
#pragma GCC unroll 4
    for (Index j = 0; j < kPointsAtOnce; ++j) {
#pragma GCC unroll 4
      for (int a = 0; a < kAxes; ++a) {
        const Pack difference = u[a] - mapped[a * stride + first + j];
        powers[j] -= difference * difference;
      }
      largest = larger(largest, powers[j]);
    }
    if (any_above(largest, -kVanishing)) {
#pragma GCC unroll 4
      for (Pack& power : powers) power = larger(power, broadcast(-kSmallest));
      powers = powers_of_two(powers);
    } else {
      powers = {};
    }
#pragma GCC unroll 4
    for (Index j = 0; j < kPointsAtOnce; ++j) out[first + j] = powers[j];
  }
}

template <class Visit>
void GaussianTerms::for_each_strip(const Pairing& pairing, bool known, Visit visit) {
  if (pairing.columns.size() == 0) return;
  for (int a = 0; a < axes_; ++a) origin_[a] = pairing.columns.coordinates_[a][0];
  if (!known) map_columns(pairing.columns);
  const auto run = [&]<int kAxes>() {
    for (Index first = 0, offset = 0; first < pairing.rows.size(); first += kPack) {
      const Strip strip = strip_at(pairing, first);
      const Index end = offset + size() * strip.padded_points;
      if (std::ssize(shapes_) < end) shapes_.resize(end);
      for (Index q = 0; q < size() && !known; ++q) {
        exponentials<kAxes>(strip, q, &shapes_[offset + q * strip.padded_points]);
      }
      if (outputs_ > 1 || first == 0) gather_heights(strip);
      visit.template operator()<kAxes>(strip, &shapes_[offset]);
      if (pairing.kept) offset = end;
    }
  };
  static_assert(kMaxAxes == 4);
  if (axes_ == 1) run.template operator()<1>();
  if (axes_ == 2) run.template operator()<2>();
  if (axes_ == 3) run.template operator()<3>();
  if (axes_ == 4) run.template operator()<4>();
}

bool GaussianTerms::can_keep(const Entries& entries) const {
  constexpr Index kMostKept = 1 << 21;
  return size() * entries.size() * entries.points() / 2 <= kMostKept;
}

void GaussianTerms::fill(const Pairing& pairing, bool add, MatrixRef& out) {
  for_each_strip(pairing, false, [&]<int>(const Strip& strip, const Pack* shapes) {
    const Index terms = size(), outputs = outputs_, stride = out.outerStride();
    const int *points = pairing.columns.point_of_entry_.data(), *column_outputs = pairing.columns.outputs_.data();
    const Index whole = strip.count < kPack ? 0 : (pairing.lower ? strip.first : strip.columns);
    const Pack* heights = heights_.data();
    double* to = &out(strip.first, 0);
    for (Index b = 0; b < strip.columns; ++b, to += stride) {
      const Pack *height = heights + column_outputs[b], *shape = shapes + points[b];
      Pack sum = *height * *shape;
      for (Index q = 1; q < terms; ++q) sum += height[q * outputs] * shape[q * strip.padded_points];
      if (b < whole) {
        store_pack(add ? sum + load_pack(to) : sum, to);
        continue;
      }
      for (Index lane = pairing.lower ? std::max<Index>(0, b - strip.first) : 0; lane < strip.count; ++lane) {
        to[lane] = add ? to[lane] + sum[lane] : sum[lane];
      }
    }
  });
}

template <int kAxes, bool kOneEntry>
void GaussianTerms::pull_strip(const Entries& columns, const Strip& strip, Index term, const Pack* shape) {
  Gaussian& gaussian = gaussians_[term];
  const Pack *heights = &heights_[term * outputs_], *weights = weights_.data();
  const int *first_entry = columns.first_entry_.data(), *column_outputs = columns.outputs_.data();
  Pack* by_heights = by_heights_.data();
  std::array<const double*, kAxes> x{};
  for (int a = 0; a < kAxes; ++a) x[a] = columns.coordinates_[a].data();
  std::array<Pack, kAxes*(kAxes + 1) / 2> moments{};
  Pack total{};
  for (Index p = 0; p < strip.points; ++p) {
    const Pack exponential = shape[p];
    Pack weight{};
    if constexpr (kOneEntry) {
      weight = weights[p] * exponential;
      total += weight;
    } else {
      for (Index b = first_entry[p], end = std::min<Index>(first_entry[p + 1], strip.columns); b < end; ++b) {
        weight += weights[b] * heights[column_outputs[b]];
        by_heights[column_outputs[b]] += weights[b] * exponential;
      }
      weight *= exponential;
    }
    const auto lag = [&](int a) { return strip.x[a] - x[a][p]; };
    for_each_moment(kAxes, [&](int m, int a, int b) { moments[m] += weight * lag(a) * lag(b); });
  }
  for_each_moment(kAxes,
                  [&](int m, int, int) { gaussian.moments[m] += kOneEntry ? *heights * moments[m] : moments[m]; });
  if constexpr (kOneEntry) {
    gaussian.by_heights(0, 0) += sum_of_lanes(total);
    return;
  }
  for (int k = 0; k < outputs_; ++k) {
    double* column = &gaussian.by_heights(0, k);
    if (strip.consecutive_outputs) {
      store_pack(load_pack(column + strip.outputs[0]) + by_heights[k], column + strip.outputs[0]);
    } else {
#pragma GCC unroll 8
      for (int lane = 0; lane < kPack; ++lane) column[strip.outputs[lane]] += by_heights[k][lane];
    }
    by_heights[k] = Pack{};
  }
}

void GaussianTerms::pull(const Pairing& pairing, const ConstMatrixRef& weights) {
  const Entries& columns = pairing.columns;
  weights_.resize(columns.size());
  for_each_strip(pairing, pairing.kept, [&]<int kAxes>(const Strip& strip, const Pack* shapes) {
    const Index whole = strip.count < kPack ? 0 : (pairing.lower ? strip.first : strip.columns);
    const Index stride = weights.outerStride();
    const double mirrored = pairing.lower ? 2 : 1;  // below the diagonal, a weight stands for its mirror image too
    const double* from = weights.data() + strip.first;
    Pack* to = weights_.data();
    for (Index b = 0; b < whole; ++b) to[b] = mirrored * load_pack(from + b * stride);
    const Pack rows = lane_numbers() + static_cast<double>(strip.first);
    for (Index b = whole; b < strip.columns; ++b) {
      const Pack weight = load_pack(from + b * stride, static_cast<int>(strip.count));
      const auto column = static_cast<double>(pairing.lower ? b : -1);
      to[b] = rows > column ? mirrored * weight : (rows == column ? weight : Pack{});
    }
    for (Index q = 0; q < size(); ++q, shapes += strip.padded_points) {
      outputs_ == 1 && columns.size() == columns.points() ? pull_strip<kAxes, true>(columns, strip, q, shapes)
                                                          : pull_strip<kAxes, false>(columns, strip, q, shapes);
    }
  });
}

}  // namespace ggpcm
