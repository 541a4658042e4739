#include "kernels/delayed_term.hpp"

#include <numbers>

#include "kernels/pairwise_term.hpp"

namespace ggpcm {
namespace {

class DelayedTerm final : public PairwiseTerm {
 public:
  DelayedTerm(std::shared_ptr<const Term> term, const Reals& delays)
      : term_(std::move(term)), delays_(values_of(delays)), coefficients_(term_->coefficients()) {
    coefficients_.insert(coefficients_.end(), delays.begin(), delays.end());
  }

  [[nodiscard]] const Reals& coefficients() const override { return coefficients_; }

  void add_spectrum(const ConstMatrixRef& frequencies, ComplexMatrix& total) const override {
    ComplexMatrix spectrum = ComplexMatrix::Zero(total.rows(), total.cols());
    term_->add_spectrum(frequencies, spectrum);
    for (Index pair = 0; pair < total.cols(); ++pair) {
      for (Index f = 0; f < total.rows(); ++f) {
        total(f, pair) += spectrum(f, pair) * std::polar(1.0, -2 * std::numbers::pi * frequencies(f, 0) * delay(pair));
      }
    }
  }

  [[nodiscard]] Matrix inverse_scale() const override { return term_->inverse_scale(); }

  [[nodiscard]] Vector reach() const override {
    Vector reach = term_->reach();
    reach[0] += delays_.maxCoeff() - delays_.minCoeff();
    return reach;
  }

 private:
  [[nodiscard]] int pairs() const { return static_cast<int>(delays_.size() * delays_.size()); }
  [[nodiscard]] double delay(Index pair) const {
    return delays_[pair / delays_.size()] - delays_[pair % delays_.size()];
  }
  [[nodiscard]] static Matrix earlier(Matrix lags, double by) {
    lags.col(0).array() -= by;
    return lags;
  }

  void forward(Index first_pair, const ConstMatrixRef& lags, MatrixRef& values) const override {
    for (int p = 0, pair = static_cast<int>(first_pair); p < values.cols(); ++p, ++pair) {
      term_->add_pair_values(pair, pairs(), earlier(lags, delay(pair)), values.col(p));
    }
  }

  // Terms give no derivative in the lag, so it is a central difference over a small part of their length.
  void reverse(Index first_pair, const ConstMatrixRef& lags, const ConstMatrixRef& weights,
               Eigen::Ref<Vector>& adjoint) const override {
    const Index outputs = delays_.size(), inner = adjoint.size() - outputs;
    const double step = 1e-5 / term_->inverse_scale().col(0).norm();
    for (int p = 0, pair = static_cast<int>(first_pair); p < weights.cols(); ++p, ++pair) {
      term_->add_pair_adjoint(pair, pairs(), earlier(lags, delay(pair)), weights.col(p), adjoint.head(inner));
      Matrix sides = Matrix::Zero(lags.rows(), 2);
      term_->add_pair_values(pair, pairs(), earlier(lags, delay(pair) + step), sides.col(0));
      term_->add_pair_values(pair, pairs(), earlier(lags, delay(pair) - step), sides.col(1));
      const double by_delay = weights.col(p).dot(sides.col(0) - sides.col(1)) / (2 * step);
      adjoint[inner + pair / outputs] += by_delay;
      adjoint[inner + pair % outputs] -= by_delay;
    }
  }

  std::shared_ptr<const Term> term_;
  Vector delays_;
  Reals coefficients_;  // the term's, then the delays
};

}  // namespace

std::shared_ptr<const Term> make_delayed_term(std::shared_ptr<const Term> term, const Reals& delays) {
  return std::make_shared<DelayedTerm>(std::move(term), delays);
}

}  // namespace ggpcm
