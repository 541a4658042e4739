#include "kernels/pole_term.hpp"

#include <algorithm>
#include <numbers>
#include <optional>

#include "kernels/lanes.hpp"
#include "kernels/pairwise_term.hpp"

namespace ggpcm {
namespace {

using Array = Eigen::ArrayXd;

/// Its coefficients are, pole by pole, the real and imaginary parts of the location and then of each residue.
class PoleTerm final : public PairwiseTerm {
 public:
  PoleTerm(int outputs, const std::vector<Pole>& poles) : outputs_(outputs) {
    const auto keep = [&](const ComplexReal& number) {
      coefficients_.insert(coefficients_.end(), {number.real, number.imaginary});
      return Complex(number.real.value, number.imaginary.value);
    };
    for (const Pole& pole : poles) {
      Mode& mode = modes_.emplace_back(Mode{keep(pole.location), pole.first_row * outputs_, {}});
      for (const ComplexReal& residue : pole.residues) mode.residues.push_back(keep(residue));
    }
  }

  [[nodiscard]] const Reals& coefficients() const override { return coefficients_; }

  void forward(Index first_pair, const ConstMatrixRef& lags, MatrixRef& values) const override {
    for (const Mode& mode : modes_) {
      visit(mode, first_pair, values.cols(), lags, [&](Index p, Index n, const Waves& waves) {
        values.col(p).array() += mode.residues[n].real() * waves.even - mode.residues[n].imag() * waves.odd;
      });
    }
  }

  void reverse(Index first_pair, const ConstMatrixRef& lags, const ConstMatrixRef& weights,
               Eigen::Ref<Vector>& adjoint) const override {
    const Array time = lags.col(0).cwiseAbs();
    Index first = 0;
    for (const Mode& mode : modes_) {
      visit(mode, first_pair, weights.cols(), lags, [&](Index p, Index n, const Waves& waves) {
        const auto weight = weights.col(p).array();
        const Complex moment((weight * time * waves.even).sum(), (weight * time * waves.odd).sum());
        adjoint[first] += (mode.residues[n] * moment).real();
        adjoint[first + 1] -= (mode.residues[n] * moment).imag();
        adjoint[first + 2 * n + 2] += (weight * waves.even).sum();
        adjoint[first + 2 * n + 3] -= (weight * waves.odd).sum();
      });
      first += 2 + 2 * std::ssize(mode.residues);
    }
  }

  void add_spectrum(const ConstMatrixRef& frequencies, ComplexMatrix& spectrum) const override {
    for (Index f = 0; f < frequencies.rows(); ++f) {
      const Complex s(0, 2 * std::numbers::pi * frequencies(f, 0));
      for (const Mode& mode : modes_) {
        const Complex direct = 0.5 / (s - mode.location);
        const Complex mirrored = 0.5 / (s - std::conj(mode.location));
        Index pair = mode.first_pair;
        for (const Complex& residue : mode.residues) {
          const Complex one_sided = residue * direct + std::conj(residue) * mirrored;
          spectrum(f, pair) += one_sided;
          spectrum(f, transposed(pair++)) += std::conj(one_sided);
        }
      }
    }
  }

  [[nodiscard]] Matrix inverse_scale() const override {
    double sum = 0;
    for (const Mode& mode : modes_) sum += std::log(std::abs(mode.location));
    return Matrix::Constant(1, 1, std::exp(sum / static_cast<double>(modes_.size())));
  }
  [[nodiscard]] Vector reach() const override {
    const Mode& slowest = *std::ranges::max_element(modes_, {}, [](const Mode& mode) { return mode.location.real(); });
    return Vector::Constant(1, -22 / slowest.location.real());  // close poles act as one with a factor of the lag
  }

 private:
  struct Mode {
    Complex location;
    Index first_pair;
    std::vector<Complex> residues;
  };

  /// The real and imaginary parts of exp(location |r|) on one side of r = 0, and zeros on the other.
  struct Waves {
    Array even, odd;
  };

  /// For r >= 0, then for r < 0.
  static std::array<Waves, 2> waves_of(Complex location, const ConstMatrixRef& lags) {
    const Array time = lags.col(0).cwiseAbs();
    Array even = Array::Zero(time.size()), odd = even;
    if (location.imag() == 0) even.setOnes();
    for (Index first = 0; first < time.size() && location.imag() != 0; first += kLanes) {
      const Index count = std::min(kLanes, time.size() - first);
      const auto [cosine, sine] =
          cos_and_sin(location.imag() / (2 * std::numbers::pi) * load_lanes(&time[first], count));
      add_lanes(cosine, &even[first], count);
      add_lanes(sine, &odd[first], count);
    }
    const Array envelope = decay(-location.real() * time);
    const Array before = (lags.col(0).array() < 0).select(envelope, 0.0), after = envelope - before;
    return {Waves{after * even, after * odd}, Waves{before * even, before * odd}};
  }

  [[nodiscard]] Index transposed(Index pair) const { return pair % outputs_ * outputs_ + pair / outputs_; }

  /// Calls use(column, residue's number, waves) for every part that a mode adds to a range of pairs.
  template <class Use>
  void visit(const Mode& mode, Index first_pair, Index columns, const ConstMatrixRef& lags, const Use& use) const {
    std::optional<std::array<Waves, 2>> waves;
    for (Index p = 0; p < columns; ++p) {
      for (const int side : {0, 1}) {
        const Index n = (side == 0 ? first_pair + p : transposed(first_pair + p)) - mode.first_pair;
        if (n < 0 || n >= std::ssize(mode.residues)) continue;
        if (!waves) waves = waves_of(mode.location, lags);
        use(p, n, (*waves)[side]);
      }
    }
  }

  Index outputs_;
  std::vector<Mode> modes_;
  Reals coefficients_;
};

}  // namespace

std::shared_ptr<const Term> make_pole_term(int outputs, const std::vector<Pole>& poles) {
  return std::make_shared<PoleTerm>(outputs, poles);
}

}  // namespace ggpcm
