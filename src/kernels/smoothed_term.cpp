#include "kernels/smoothed_term.hpp"

#include <numbers>

#include "kernels/pairwise_term.hpp"

namespace ggpcm {
namespace {

using std::numbers::pi;

/// Its coefficients are U and then, for each pair of outputs, a height and the precision 1 / m_ika of each axis.
class SmoothedTerm final : public PairwiseTerm {
 public:
  explicit SmoothedTerm(const SmoothedMixing& given)
      : outputs_(given.outputs),
        map_(given.map),
        mixing_(values_of(given.mixing).reshaped(outputs_, Eigen::AutoSize)),
        squared_(values_of(given.squared).reshaped(map_.axes(), outputs_)),
        coefficients_(given.map) {
    const Index axes = map_.axes();
    for (Index pair = 0; pair < outputs_ * outputs_; ++pair) {
      const Index i = pair / outputs_, k = pair % outputs_;
      Real height;
      for (Index j = 0; j < mixing_.cols(); ++j)
        height += given.mixing[i + outputs_ * j] * given.mixing[k + outputs_ * j];
      Reals precisions;
      for (Index a = 0; a < axes; ++a) {
        const Real first = given.squared[a + axes * i];
        const Real second = given.squared[a + axes * k];
        precisions.push_back(2 / (first + second));
        height *= sqrt(sqrt(first * second) * precisions.back());
      }
      coefficients_.push_back(height);
      coefficients_.insert(coefficients_.end(), precisions.begin(), precisions.end());
    }
    pairs_ = values_of(std::span(coefficients_).subspan(given.map.size())).reshaped(1 + axes, Eigen::AutoSize);
  }

  [[nodiscard]] const Reals& coefficients() const override { return coefficients_; }

  void forward(Index first_pair, const ConstMatrixRef& lags, MatrixRef& values) const override {
    const Matrix half_squares = 0.5 * (lags * map_.forward.transpose()).cwiseAbs2();
    for (Index p = 0; p < values.cols(); ++p) {
      values.col(p).array() += pairs_(0, first_pair + p) * decay(half_squares * precisions(first_pair + p));
    }
  }

  void reverse(Index first_pair, const ConstMatrixRef& lags, const ConstMatrixRef& weights,
               Eigen::Ref<Vector>& adjoint) const override {
    const Index axes = map_.axes();
    const Matrix u = lags * map_.forward.transpose();
    const Matrix half_squares = 0.5 * u.cwiseAbs2();
    Matrix by_half_squares = Matrix::Zero(lags.rows(), axes);
    for (Index p = 0; p < weights.cols(); ++p) {
      const Index pair = first_pair + p, first = axes * axes + pair * (1 + axes);
      const Vector weighted = weights.col(p).array() * decay(half_squares * precisions(pair));
      adjoint[first] += weighted.sum();
      for (Index a = 0; a < axes; ++a) {
        adjoint[first + 1 + a] -= pairs_(0, pair) * half_squares.col(a).dot(weighted);
        by_half_squares.col(a) -= pairs_(0, pair) * pairs_(1 + a, pair) * weighted;
      }
    }
    const Matrix by_map_transposed = lags.transpose() * by_half_squares.cwiseProduct(u);
    adjoint.head(axes * axes) += by_map_transposed.reshaped();
  }

  void add_spectrum(const ConstMatrixRef& frequencies, ComplexMatrix& spectrum) const override {
    const Matrix squares = 2 * pi * pi * (frequencies * map_.inverse).cwiseAbs2();
    for (Index pair = 0; pair < spectrum.cols(); ++pair) {
      const Vector variances = precisions(pair).cwiseInverse();
      const double mass = pairs_(0, pair) * map_.volume * std::sqrt((2 * pi * variances).prod());
      spectrum.col(pair).real().array() += mass * decay(squares * variances);
    }
  }

  [[nodiscard]] Matrix filters(const ConstMatrixRef& points) const override {
    const Matrix squares = (points * map_.forward.transpose()).cwiseAbs2();
    Matrix result(points.rows(), mixing_.size());
    for (Index i = 0; i < outputs_; ++i) {
      const Vector precision = squared_.col(i).cwiseInverse();
      const Vector shape =
          std::pow((2 / pi * precision).prod(), 0.25) / std::sqrt(map_.volume) * decay(squares * precision);
      for (Index j = 0; j < mixing_.cols(); ++j) result.col(j * outputs_ + i) = mixing_(i, j) * shape;
    }
    return result;
  }

  [[nodiscard]] Matrix inverse_scale() const override {
    return squared_.rowwise().mean().cwiseSqrt().cwiseInverse().asDiagonal() * map_.forward;
  }
  [[nodiscard]] Vector reach() const override { return map_.extent(6.1 * std::sqrt(squared_.maxCoeff())); }

 private:
  [[nodiscard]] Vector precisions(Index pair) const { return pairs_.col(pair).tail(map_.axes()); }

  Index outputs_;
  InputMap map_;
  Matrix mixing_, squared_;
  Reals coefficients_;
  Matrix pairs_;  // the values of each pair's coefficients, as a column
};

}  // namespace

std::shared_ptr<const Term> make_smoothed_term(const SmoothedMixing& mixing) {
  return std::make_shared<SmoothedTerm>(mixing);
}

}  // namespace ggpcm
