#include "kernels/filter_term.hpp"

#include <numbers>

#include "kernels/pairwise_term.hpp"

namespace ggpcm {
namespace {

class FilterTerm final : public Term {
 public:
  FilterTerm(const Bumps& bumps, const Taps& taps) : bumps_(make_bump_term(bumps)), filters_(bumps, taps) {}

  [[nodiscard]] Matrix filters(const ConstMatrixRef& points) const override { return filters_.at(points); }
  [[nodiscard]] const Reals& coefficients() const override { return bumps_->coefficients(); }
  void add_values(const ConstMatrixRef& lags, MatrixRef values) const override { bumps_->add_values(lags, values); }
  void add_pair_values(int pair, int pairs, const ConstMatrixRef& lags, MatrixRef values) const override {
    bumps_->add_pair_values(pair, pairs, lags, values);
  }
  void add_adjoint(const ConstMatrixRef& lags, const ConstMatrixRef& weights,
                   Eigen::Ref<Vector> adjoint) const override {
    bumps_->add_adjoint(lags, weights, adjoint);
  }
  void add_pair_adjoint(int pair, int pairs, const ConstMatrixRef& lags, const ConstMatrixRef& weights,
                        Eigen::Ref<Vector> adjoint) const override {
    bumps_->add_pair_adjoint(pair, pairs, lags, weights, adjoint);
  }
  void add_spectrum(const ConstMatrixRef& frequencies, ComplexMatrix& spectrum) const override {
    bumps_->add_spectrum(frequencies, spectrum);
  }
  [[nodiscard]] Matrix inverse_scale() const override { return bumps_->inverse_scale(); }
  [[nodiscard]] Vector reach() const override { return bumps_->reach(); }

 private:
  std::shared_ptr<const Term> bumps_;
  Filters filters_;
};

}  // namespace

Filters::Filters(const Bumps& bumps, const Taps& taps, const Reals& own)
    : half_width_(taps.half_width),
      spacing_(bumps.spacing),
      map_(bumps.map),
      carrier_(values_of(bumps.carrier)),
      delays_(values_of(bumps.delays)),
      real_(values_of(taps.real)),
      imaginary_(values_of(taps.imaginary)),
      own_(values_of(own).asDiagonal()) {
  spacing_.resize(half_width_.size(), 1.0);
}

Matrix Filters::at(const ConstMatrixRef& points) const {
  Matrix result = undelayed(points);
  for (Index i = 0; i < delays_.size(); ++i) {
    Matrix earlier = points;
    earlier.col(0).array() -= delays_[i];
    const auto of_output = Eigen::seq(i, Eigen::last, delays_.size());
    result(Eigen::all, of_output) = undelayed(earlier)(Eigen::all, of_output);
  }
  return result;
}

Matrix Filters::undelayed(const ConstMatrixRef& points) const {
  const InputMap map(map_);
  const Index count = lattice_points(half_width_), entries = real_.size() / count;
  const Matrix u = points * map.forward.transpose();
  const double height = std::pow(2 / std::numbers::pi, static_cast<double>(map.axes()) / 4) / std::sqrt(map.volume);
  Matrix real = Matrix::Zero(points.rows(), entries + own_.size()), imaginary = real;
  for (Index m = 0; m < count; ++m) {
    const std::vector<int> point = lattice_point(half_width_, m);
    Eigen::ArrayXd squares = Eigen::ArrayXd::Zero(points.rows());
    for (Index a = 0; a < map.axes(); ++a) squares += (u.col(a).array() - spacing_[a] * point[a]).square();
    const Vector bump = height * decay(squares);
    if (m == count / 2) real.rightCols(own_.size()) = bump * own_.reshaped().transpose();
    real.leftCols(entries) += bump * real_.segment(m * entries, entries).transpose();
    if (imaginary_.size() > 0)
      imaginary.leftCols(entries) += bump * imaginary_.segment(m * entries, entries).transpose();
  }
  if (carrier_.size() == 0) return real;
  const Vector angle = 2 * std::numbers::pi * points * carrier_;
  const Vector cosine = angle.array().cos(), sine = angle.array().sin();
  Matrix both(points.rows(), 2 * real.cols());
  both.leftCols(real.cols()) = cosine.asDiagonal() * real - sine.asDiagonal() * imaginary;
  both.rightCols(real.cols()) = sine.asDiagonal() * real + cosine.asDiagonal() * imaginary;
  return both;
}

std::shared_ptr<const Term> make_filter_term(const Bumps& bumps, const Taps& taps) {
  return std::make_shared<FilterTerm>(bumps, taps);
}

}  // namespace ggpcm
