// The latent force model. Output i obeys f' + omega_i f = force, or f'' + 2 zeta_i omega_i f' + omega_i^2 f = force,
// where its force is a mixture of latent processes with the kernels exp(-lambda_q |r|). With the transfer functions G,
//   S_ik(s) = sum_q B_iq B_kq G_i(s) G_k(-s) 2 lambda_q / (lambda_q^2 - s^2),     s = 2 pi i nu,
// and at r >= 0 the covariance is the sum of the residues of S(s) exp(s r) in the left half-plane.
#include <algorithm>

#include "kernels/factories.hpp"
#include "kernels/pole_term.hpp"
#include "kernels/scaled_kernel.hpp"

namespace ggpcm {
namespace {

/// Poles are kept this far apart, relative to their size, since the residues of close poles cancel.
constexpr double kPoleGap = 2e-4;

/// G(s) = 1 / (s + omega) or 1 / (s^2 + friction s + omega^2).
struct Green {
  int order = 1;
  Real omega, friction;

  [[nodiscard]] ComplexReal at(const ComplexReal& s) const {
    if (order == 1) return reciprocal(s + ComplexReal{omega});
    return reciprocal(s * (s + ComplexReal{friction}) + ComplexReal{omega * omega});
  }

  /// The poles of G with their residues. One of a conjugate pair stands for both.
  [[nodiscard]] std::vector<std::pair<ComplexReal, ComplexReal>> poles() const {
    if (order == 1) return {{{-omega}, {1}}};
    const Real half = friction / 2, excess = half * half - omega * omega;
    if (excess.value < 0) return {{{-half, sqrt(-excess)}, {0, -1 / sqrt(-excess)}}};
    const Real root = sqrt(excess);
    return {{{-omega * omega / (half + root)}, {0.5 / root}}, {{-half - root}, {-0.5 / root}}};
  }

  /// The variance of the response to a force with the kernel exp(-rate |r|).
  [[nodiscard]] Real variance(Real rate) const {
    if (order == 1) return 1 / (omega * (omega + rate));
    return (friction + rate) / (friction * omega * omega * (omega * omega + rate * (friction + rate)));
  }
};

class LfmKernel final : public ScaledKernel {
 public:
  LfmKernel(const KernelSettings& settings, const Layout& layout)
      : ScaledKernel(settings, layout),
        order_(given_or(settings.order, 2)),
        forces_(given_or(settings.latents, given_or(settings.components, std::clamp(outputs(), 2, kUsualLatents)))) {
    for (int q = 0; q < forces_; ++q) {
      declare_scale(rung(q, forces_));
      declare_mixing(1, 1.0 / forces_, q, forces_);
    }
    for (int i = 0; i < outputs(); ++i) declare_scale({geometry().length_at(0, 0.25)});
    damping_ = declare(Role::centre, order_ == 2 ? outputs() : 0);
  }

 private:
  [[nodiscard]] Green green(int output, const Reals& p) const {
    const Real omega = 1 / lengths(forces_ + output, p)[0];
    if (order_ == 1) return {1, omega};
    Real zeta = 0.5 * exp(soft_clamp(1.5 * p[damping_ + output], -8, 5));
    if (std::abs(zeta.value - 1) < kPoleGap * kPoleGap) zeta += 2 * kPoleGap * kPoleGap;
    return {2, omega, 2 * zeta * omega};
  }

  [[nodiscard]] Terms build(const Reals& p, Detail /*detail*/) const override {
    const int n = outputs();
    std::vector<Green> greens;
    std::vector<Pole> poles;             // the outputs', then the forces'
    std::vector<ComplexReal> strengths;  // the residues of G at the outputs' poles
    for (int i = 0; i < n; ++i) {
      greens.push_back(green(i, p));
      for (const auto& [location, residue] : greens.back().poles()) {
        poles.push_back({location, i, std::vector<ComplexReal>(n)});
        strengths.push_back(residue);
      }
    }
    for (int q = 0; q < forces_; ++q) {
      Real rate = 1 / lengths(q, p)[0];
      const auto is_close = [&](const Pole& pole) {
        return std::hypot(pole.location.real.value + rate.value, pole.location.imaginary.value) < kPoleGap * rate.value;
      };
      while (std::ranges::any_of(std::span(poles).first(strengths.size()), is_close)) rate *= 1 + 2 * kPoleGap;
      Reals b = mixing(q, p);
      for (int i = 0; i < n; ++i) b[i] = b[i] / sqrt(greens[i].variance(rate));

      for (std::size_t m = 0; m < strengths.size(); ++m) {
        Pole& pole = poles[m];
        const ComplexReal force = 2 * rate * reciprocal(ComplexReal{rate * rate} - pole.location * pole.location);
        for (int k = 0; k < n; ++k) pole.residues[k] = pole.residues[k] + b[pole.first_row] * b[k] * force;
      }
      Pole own{{-rate}};
      Reals right;
      for (int k = 0; k < n; ++k) right.push_back(b[k] * greens[k].at({rate}).real);
      for (int i = 0; i < n; ++i) {
        const Real left = b[i] * greens[i].at({-rate}).real;
        for (int k = 0; k < n; ++k) own.residues.push_back({left * right[k]});
      }
      poles.push_back(std::move(own));
    }
    for (std::size_t m = 0; m < strengths.size(); ++m) {
      for (int k = 0; k < n; ++k)
        poles[m].residues[k] = poles[m].residues[k] * strengths[m] * greens[k].at(-poles[m].location);
    }
    return {make_pole_term(n, poles)};
  }

  int order_, forces_;
  Index damping_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> make_lfm_kernel(const KernelSettings& settings, const Layout& layout, const Lines& /*lines*/) {
  return std::make_unique<LfmKernel>(settings, layout);
}

}  // namespace ggpcm
