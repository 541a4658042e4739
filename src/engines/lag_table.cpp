#include "engines/lag_table.hpp"

#include <Eigen/LU>
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>
#include <utility>

#include "linalg/pack.hpp"

namespace ggpcm {
namespace {

constexpr int kShells = 48, kUnbuilt = -1, kMissing = -2;
// The finest patch is half of the finest length wide, and then the last coefficients are about this share of K(0).
constexpr double kFinestPatch = 0.5, kUsualTail = 1e-7;
// Nodes are at most 0.2 of a patch apart, so they see any term of which a patch spans fewer lengths than this.
constexpr double kMostLengthsInPatch = 6;

/// A filter reaches 16 of its lengths on one axis and 4 on two, and patches there should be under a length wide.
int usual_radius(int axes) { return axes == 1 ? 64 : 8; }

struct Chebyshev {
  using Square = Eigen::Matrix<double, 8, 8>;
  Chebyshev() {
    Square powers;
    for (int i = 0; i < nodes.size(); ++i) {
      nodes[i] = std::cos(std::numbers::pi * (i + 0.5) / static_cast<double>(nodes.size()));
      for (int k = 0; k < nodes.size(); ++k) powers(i, k) = std::pow(nodes[i], k);
    }
    to_powers = Matrix(powers).partialPivLu().inverse();
  }
  Eigen::Matrix<double, 8, 1> nodes;
  Square to_powers;  // from values at the nodes to coefficients
};
const Chebyshev& chebyshev() {
  static const Chebyshev instance;
  return instance;
}

/// The largest coefficient of T_7 among polynomials, one to a column. That of T_6 guards against a chance zero.
template <class Columns>
double tail_of(const Columns& powers) {
  return (powers.row(7).cwiseAbs() / 64 + powers.row(6).cwiseAbs() / 1024).template maxCoeff<Eigen::PropagateNaN>();
}

}  // namespace

bool LagTable::pays_for(const Covariance& covariance, double entries) {
  constexpr double kLeastReuse = 4;
  const double pairs = covariance.outputs() * covariance.outputs();
  const double usual_nodes = (covariance.axes() == 1 ? 5e3 : 4e4) * (pairs > 1 ? 2 : 1);
  // On two axes, a lag from the table costs as much as a few plain terms do.
  const bool costly =
      covariance.terms().size() > 3 || static_cast<double>(covariance.zero_adjoint().size()) > 50 * pairs;
  return (covariance.axes() == 1 || (covariance.axes() == 2 && costly)) && entries > kLeastReuse * usual_nodes * pairs;
}

void LagTable::reset(const Covariance& covariance, const Vector& spacing, double tolerance) {
  covariance_ = &covariance;
  axes_ = covariance.axes();
  pairs_ = covariance.outputs() * covariance.outputs();
  nodes_ = axes_ == 1 ? kOrder : kOrder * kOrder;
  tolerance_ = tolerance;
  // Halving the patches divides their last coefficients by 2^7.
  const bool refined = kUsualTail * covariance.at_zero().maxCoeff() > 4 * tolerance;
  radius_ = usual_radius(axes_) * (refined ? 2 : 1);

  const Matrix metric = covariance.metric(spacing), inverse_metric = metric.inverse();
  double finest = 1;  // a cusp spoils the patches round lag 0, so they are smaller than the spacing too
  extents_.clear();
  for (const auto& term : covariance.terms()) {
    extents_.push_back({(term->inverse_scale() * inverse_metric).colwise().norm().maxCoeff(), term->reach()});
    finest = std::max(finest, extents_.back().fineness);
  }
  const double width = kFinestPatch / finest / (refined ? 2 : 1);
  for (Extent& extent : extents_) extent.fineness *= width;
  map_ = metric / width;
  inverse_map_ = inverse_metric * width;

  const int side = 2 * radius_ + 1;
  patch_of_cell_.assign(static_cast<std::size_t>(kShells) * side * (axes_ == 1 ? 1 : side), kUnbuilt);
  cell_of_patch_.assign(1, 0);
  coefficients_.assign(pairs_ * nodes_ / kOrder, Powers::Zero());
  moments_.clear();
  weighted_.clear();
  located_.resize(0, 0);
}

/// Writes each lag's cell to patches_. The shell comes from the binary exponent of the largest coordinate.
template <int kAxes>
void LagTable::find_cells(const ConstMatrixRef& lags) {
  constexpr int kMantissa = 52;
  constexpr std::int64_t kBias = 1023, kSign = std::bit_cast<std::int64_t>(-0.0);
  const Eigen::Matrix<double, kAxes, kAxes> map = map_;
  const double radius = radius_, farthest = std::ldexp(0.75 * radius, kShells - 1);
  const std::int64_t innermost = std::bit_cast<std::int64_t>(radius / 2) >> kMantissa;
  const std::int64_t farthest_bits = std::bit_cast<std::int64_t>(farthest);
  const std::int64_t fold = pairs_ == 1 ? kSign : 0;  // one output has K(-r) = K(r)
  const int side = 2 * radius_ + 1;
  const double *first = lags.col(0).data(), *last = lags.col(kAxes - 1).data();
  double *x = places_.col(0).data(), *y = places_.col(kAxes - 1).data();
  int* cells = patches_.data();
  const auto magnitude = [=](double v) { return std::min(std::bit_cast<std::int64_t>(v) & ~kSign, farthest_bits); };
  const Index count = lags.rows();
#pragma omp simd
  for (Index i = 0; i < count; ++i) {
    const double u = map(0, 0) * first[i] + (kAxes == 2 ? map(0, kAxes - 1) * last[i] : 0);
    const double v = kAxes == 2 ? map(kAxes - 1, 0) * first[i] + map(kAxes - 1, kAxes - 1) * last[i] : 0;
    const std::int64_t u_sign = std::bit_cast<std::int64_t>(u) & kSign, v_sign = std::bit_cast<std::int64_t>(v) & kSign;
    const std::int64_t u_size = magnitude(u), v_size = magnitude(v);
    const std::int64_t shell = std::max((std::max(u_size, v_size) >> kMantissa) - innermost, std::int64_t{0});
    const auto scale = std::bit_cast<double>(((kBias - shell) << kMantissa) | (u_sign & fold));
    const double s = std::bit_cast<double>(u_size | u_sign) * scale + radius;
    const int column = static_cast<int>(s);
    x[i] = 2 * (s - column) - 1;
    int row = static_cast<int>(shell);
    if constexpr (kAxes == 2) {
      const double t = std::bit_cast<double>(v_size | v_sign) * scale + radius;
      y[i] = 2 * (t - static_cast<int>(t)) - 1;
      row = row * side + static_cast<int>(t);
    }
    cells[i] = row * side + column;
  }
}

LagTable::Box LagTable::box_of(int cell) const {
  const int side = 2 * radius_ + 1, row = cell / side;
  const double width = std::ldexp(1.0, axes_ == 1 ? row : row / side);
  return {{width * (cell % side - radius_), width * (row % side - radius_)}, width};
}

void LagTable::locate(const ConstMatrixRef& lags) {
  const auto is_located = [&](Index a) {
    return std::memcmp(lags.col(a).data(), located_.col(a).data(), sizeof(double) * lags.rows()) == 0;
  };
  if (located_.size() > 0 && located_.size() == lags.size() && is_located(0) && is_located(axes_ - 1)) return;
  located_ = lags;
  const Index count = lags.rows(), padded = (count + kOrder - 1) / kOrder * kOrder;
  if (places_.rows() < padded || places_.cols() != axes_) places_.setZero(padded, axes_);
  patches_.resize(padded);
  std::fill(patches_.begin() + count, patches_.end(), 0);
  axes_ == 1 ? find_cells<1>(lags) : find_cells<2>(lags);

  exact_rows_.clear();
  std::vector<int> missing;
  int* patches = patches_.data();
  int* patch_of_cell = patch_of_cell_.data();
  for (int i = 0; i < count; ++i) {
    int& patch = patch_of_cell[patches[i]];
    if (patch > 0) [[likely]] {
      patches[i] = patch;
      continue;
    }
    exact_rows_.push_back(int{i});
    if (patch == kUnbuilt) missing.push_back(patches[i]), patch = kMissing;
  }
  if (!missing.empty()) build(missing);
  std::erase_if(exact_rows_, [&](int i) { return (patches[i] = patch_of_cell[patches[i]]) > 0; });
}

bool LagTable::could_hide_a_term(int cell) const {
  const Box box = box_of(cell);
  if (box.width >= std::ldexp(1.0, kShells - 1)) return true;  // the last shell also takes every lag beyond it
  Vector centre = Vector::Zero(axes_);
  for (int a = 0; a < axes_; ++a) centre += (box.corner[a] + box.width / 2) * inverse_map_.col(a);
  const Vector nearest = centre.cwiseAbs() - box.width / 2 * inverse_map_.cwiseAbs().rowwise().sum();
  return std::ranges::any_of(extents_, [&](const Extent& extent) {
    return extent.fineness * box.width > kMostLengthsInPatch && (nearest.array() < extent.reach.array()).all();
  });
}

Matrix LagTable::inner_corners_of(std::span<const int> cells) const {
  Matrix corners(std::ssize(cells), axes_);
  for (Index c = 0; c < corners.rows(); ++c) {
    const Box box = box_of(cells[c]);
    for (int a = 0; a < axes_; ++a) corners(c, a) = box.corner[a] + (box.corner[a] < 0 ? box.width : 0);
  }
  return corners.lazyProduct(inverse_map_.transpose());
}

double LagTable::at_inner_corner(int cell, const Powers* coefficients) const {
  const Box box = box_of(cell);
  const double x = box.corner[0] < 0 ? 1 : -1, y = box.corner[1] < 0 ? 1 : -1;
  Powers in_x = Powers::Zero();
  for (int k = nodes_ / kOrder; k-- > 0;) in_x = in_x * y + coefficients[k];
  double value = 0;
  for (int k = kOrder; k-- > 0;) value = value * x + in_x[k];
  return value;
}

Matrix LagTable::nodes_of(std::span<const int> cells) const {
  Matrix nodes(std::ssize(cells) * nodes_, axes_);
  const Powers offsets = (chebyshev().nodes.array() + 1) / 2;
  Index row = 0;
  for (const int cell : cells) {
    const Box box = box_of(cell);
    for (int k = 0; k < nodes_; ++k, ++row) {
      nodes(row, 0) = box.corner[0] + box.width * offsets[k % kOrder];
      if (axes_ == 2) nodes(row, 1) = box.corner[1] + box.width * offsets[k / kOrder];
    }
  }
  return nodes.lazyProduct(inverse_map_.transpose());
}

void LagTable::build(const std::vector<int>& cells) {
  const Matrix values = covariance_->values(nodes_of(cells)), at_corners = covariance_->values(inner_corners_of(cells));
  const Square& to_powers = chebyshev().to_powers;
  for (Index c = 0; c < std::ssize(cells); ++c) {
    const std::size_t start = coefficients_.size();
    coefficients_.resize(start + pairs_ * nodes_ / kOrder);
    bool accurate = !could_hide_a_term(cells[c]);
    for (Index pair = 0; pair < pairs_ && accurate; ++pair) {
      const double* at_nodes = &values(c * nodes_, pair);
      Powers& first = coefficients_[start + pair * nodes_ / kOrder];
      if (axes_ == 1) {
        first = to_powers.lazyProduct(Powers(at_nodes));
        accurate = tail_of(first) <= tolerance_;
      } else {
        const Square along_x = to_powers.lazyProduct(Square(at_nodes));
        const Square along_y = to_powers.lazyProduct(Square(at_nodes).transpose());
        accurate = tail_of(along_x) + tail_of(along_y) <= tolerance_;
        Eigen::Map<Square>(first.data()) = along_x.lazyProduct(to_powers.transpose());
      }
      // The nodes may alias a carrier, or miss the fast part of a stiff term at lag 0.
      accurate = accurate && std::abs(at_inner_corner(cells[c], &first) - at_corners(c, pair)) <= tolerance_ / 4;
    }
    patch_of_cell_[cells[c]] = accurate ? static_cast<int>(cell_of_patch_.size()) : 0;
    accurate ? cell_of_patch_.push_back(cells[c]) : coefficients_.resize(start);
  }
  counters_->add("table.nodes", static_cast<double>(values.rows()));
}

// Eight lags at a time. Each lag's polynomial in x fills a vector, and a transposition puts one lag in each lane.
template <int kAxes>
[[gnu::flatten]] void LagTable::interpolate(int pair, Index count, double* values) const {
  constexpr Index kRows = kAxes == 1 ? 1 : kOrder;
  const Powers* table = coefficients_.data() + pair * kRows;
  const Index stride = pairs_ * kRows;
  const double *x = places_.col(0).data(), *y = places_.col(kAxes - 1).data();
  const int* patches = patches_.data();
  for (Index first = 0; first < count; first += kOrder) {
    Square in_x;
#pragma GCC unroll 8
    for (Index lane = 0; lane < kOrder; ++lane) {
      const Powers* rows = table + patches[first + lane] * stride;
      Powers sum = rows[kRows - 1];
#pragma GCC unroll 8
      for (Index k = kRows - 2; k >= 0; --k) sum = sum * y[first + lane] + rows[k];
      in_x.col(lane) = sum;
    }
    in_x.transposeInPlace();
    Powers sum = in_x.col(kOrder - 1);
#pragma GCC unroll 8
    for (Index k = kOrder - 2; k >= 0; --k) sum = sum.cwiseProduct(Powers::Map(x + first)) + in_x.col(k);
    if (first + kOrder <= count) [[likely]] {
      Powers::Map(values + first) = sum;
    } else {
      std::copy_n(sum.data(), count - first, values + first);
    }
  }
}

[[gnu::flatten]] void LagTable::spread_on_line(int pair, Index count, const double* weights) {
  Powers* table = moments_.data() + pair;
  const Index stride = pairs_;
  const double* x = places_.data();
  const int* patches = patches_.data();
  for (Index first = 0; first < count; first += kOrder) {
    Square in_x;
    if (first + kOrder <= count) [[likely]] {
      in_x.col(0) = Powers::Map(weights + first);
    } else {
      in_x.col(0).setZero();
      std::copy_n(weights + first, count - first, in_x.data());
    }
#pragma GCC unroll 8
    for (Index k = 1; k < kOrder; ++k) in_x.col(k) = in_x.col(k - 1).cwiseProduct(Powers::Map(x + first));
    in_x.transposeInPlace();
#pragma GCC unroll 8
    for (Index lane = 0; lane < kOrder; ++lane) table[patches[first + lane] * stride] += in_x.col(lane);
  }
}

void LagTable::sort_by_patch(Index count) {
  ends_.assign(cell_of_patch_.size(), 0);
  by_patch_.resize(count);
  const int* patches = patches_.data();
  int *ends = ends_.data(), *by_patch = by_patch_.data();
  for (Index i = 0; i < count; ++i) ++ends[patches[i]];
  std::exclusive_scan(ends_.begin(), ends_.end(), ends_.begin(), 0);
  for (int i = 0; i < count; ++i) by_patch[ends[patches[i]]++] = i;
}

// Patch by patch, so that the moments stay in registers. Lane k of a pack takes x^k from the bits of k.
[[gnu::flatten]] void LagTable::spread_on_plane(int pair, Index /*count*/, const double* weights) {
  const double *xs = places_.col(0).data(), *ys = places_.col(1).data();
  for (int first = 0; first < kOrder; first += kPack) {
    std::array<Pack, 3> set{}, clear{};
    for (int bit = 0; bit < 3; ++bit) {
      for (int lane = 0; lane < kPack; ++lane) set[bit][lane] = (first + lane) >> bit & 1;
      clear[bit] = 1 - set[bit];
    }
    for (Index patch = 1; patch < std::ssize(ends_); ++patch) {
      if (ends_[patch - 1] == ends_[patch]) continue;
      std::array<Pack, kOrder> sums{};
      for (int k = ends_[patch - 1]; k < ends_[patch]; ++k) {
        const int i = by_patch_[k];
        const Pack x = broadcast(xs[i]), x2 = x * x, y = broadcast(ys[i]), y2 = y * y, y3 = y2 * y;
        const Pack low =
            (clear[0] + set[0] * x) * (clear[1] + set[1] * x2) * ((clear[2] + set[2] * (x2 * x2)) * weights[i]);
        const Pack high = low * (y2 * y2);
        sums[0] += low, sums[1] += low * y, sums[2] += low * y2, sums[3] += low * y3;
        sums[4] += high, sums[5] += high * y, sums[6] += high * y2, sums[7] += high * y3;
      }
      Powers* rows = &moments_[(patch * pairs_ + pair) * kOrder];
#pragma GCC unroll 8
      for (int k = 0; k < kOrder; ++k) store_pack(load_pack(&rows[k][first]) + sums[k], &rows[k][first]);
    }
  }
}

void LagTable::evaluate_pair(int first_pair, const ConstMatrixRef& lags, MatrixRef values) {
  locate(lags);
  for (int p = 0; p < values.cols(); ++p) {
    (this->*(axes_ == 1 ? &LagTable::interpolate<1> : &LagTable::interpolate<2>))(first_pair + p, lags.rows(),
                                                                                  values.col(p).data());
  }
  if (exact_rows_.empty()) return;
  const Matrix exact_lags = lags(exact_rows_, Eigen::all);
  Matrix exact(exact_lags.rows(), values.cols());
  values.cols() == pairs_ ? covariance_->evaluate(exact_lags, exact)
                          : covariance_->evaluate_pair(first_pair, exact_lags, exact);
  values(exact_rows_, Eigen::all) = exact;
  counters_->add("table.exact_lags", static_cast<double>(exact.rows()));
}

void LagTable::add_pair_adjoint(int first_pair, const ConstMatrixRef& lags, const ConstMatrixRef& weights,
                                Vector& adjoint) {
  locate(lags);
  moments_.resize(coefficients_.size(), Powers::Zero());
  weighted_.resize(cell_of_patch_.size());
  for (const int patch : patches_) weighted_[patch] = 1;
  if (axes_ == 2) sort_by_patch(lags.rows());
  for (int p = 0; p < weights.cols(); ++p) {
    (this->*(axes_ == 1 ? &LagTable::spread_on_line : &LagTable::spread_on_plane))(first_pair + p, lags.rows(),
                                                                                   weights.col(p).data());
  }
  if (exact_rows_.empty()) return;
  const Matrix exact_lags = lags(exact_rows_, Eigen::all), exact = weights(exact_rows_, Eigen::all);
  weights.cols() == pairs_ ? covariance_->add_adjoint(exact_lags, exact, adjoint)
                           : covariance_->add_pair_adjoint(first_pair, exact_lags, exact, adjoint);
}

void LagTable::flush(Vector& adjoint) {
  std::vector<int> patches, cells;
  for (int patch = 1; patch < std::ssize(weighted_); ++patch) {
    if (std::exchange(weighted_[patch], 0) != 0) patches.push_back(patch), cells.push_back(cell_of_patch_[patch]);
  }
  const Square& to_powers = chebyshev().to_powers;
  Matrix weights(std::ssize(patches) * nodes_, pairs_);
  for (Index k = 0; k < std::ssize(patches); ++k) {
    Powers* moments = &moments_[Index{patches[k]} * pairs_ * nodes_ / kOrder];
    for (Index pair = 0; pair < pairs_; ++pair, moments += nodes_ / kOrder) {
      double* at_nodes = &weights(k * nodes_, pair);
      if (axes_ == 1) {
        Powers::Map(at_nodes) = to_powers.transpose().lazyProduct(*moments);
      } else {
        Square::Map(at_nodes) =
            Square(to_powers.transpose().lazyProduct(Square(moments->data()))).lazyProduct(to_powers);
      }
      std::fill_n(moments, nodes_ / kOrder, Powers::Zero());
    }
  }
  if (!cells.empty()) covariance_->add_adjoint(nodes_of(cells), weights, adjoint);
}

}  // namespace ggpcm
