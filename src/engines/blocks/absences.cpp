#include "engines/blocks/absences.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ggpcm/linalg/factor.hpp"

namespace ggpcm {
namespace {

void mirror_lower(PackedMatrix& a) {
  for (Index j = 1; j < a.cols(); ++j) {
    for (Index i = 0; i < j; ++i) a(i, j) = a(j, i);
  }
}

}  // namespace

bool Absences::reset(const PackedMatrix& factor, const PackedMatrix& root, Index order) {
  constexpr double kWorstCondition = 1e6;  // the derivative loses its square times the rounding error
  root_.resize(order, order) = root.view().topLeftCorner(order, order);
  set_square_of_upper(root_, precision_);
  mirror_lower(precision_);
  spread_.set_zero(order, order);
  Vector variances = Vector::Zero(order);
  for (Index j = 0; j < order; ++j) variances.tail(order - j) += factor.view().col(j).segment(j, order - j).cwiseAbs2();
  return (variances.array() * precision_.view().diagonal().array() < kWorstCondition).all();
}

double Absences::fill(std::span<const int> absent, double* r, bool gradient) {
  const Index order = precision_.rows(), m = std::ranges::lower_bound(absent, order) - absent.begin();
  if (m == 0) return 0;
  small_.resize(m, m);
  means_.resize(1, m);
  for (Index j = 0; j < m; ++j) {
    const double* column = &precision_(0, absent[j]);
    means_(0, j) = -Vector::Map(column, order).dot(Vector::Map(r, order));
    double* to = &small_(0, j);
    for (Index i = j; i < m; ++i) to[i] = column[absent[i]];
  }
  if (!cholesky_in_place(small_)) return NAN;
  solve_rows(small_, means_);
  solve_rows_transposed(small_, means_);
  for (Index j = 0; j < m; ++j) r[absent[j]] = means_(0, j);
  const double value = (static_cast<double>(m) * std::log(2 * std::numbers::pi) - log_determinant(small_.view())) / 2;
  if (!gradient) return value;
  invert_transposed(small_, root_);
  set_square_of_upper(root_, small_);
  for (Index j = 0; j < m; ++j) {
    double* column = &spread_(0, absent[j]);
    const double* from = &small_(0, j);
    for (Index i = j; i < m; ++i) column[absent[i]] += from[i];
  }
  return value;
}

void Absences::add_weights(double weight, PackedMatrix& weights) {
  const Index order = precision_.rows();
  if (spread_.view().diagonal().isZero(0)) return;
  mirror_lower(spread_);
  set_product(precision_, spread_, Part::whole, root_);
  set_product(root_, precision_, Part::lower, spread_);
  for (Index j = 0; j < order; ++j) {
    weights.view().col(j).segment(j, order - j) += weight / 2 * spread_.view().col(j).tail(order - j);
  }
}

}  // namespace ggpcm
