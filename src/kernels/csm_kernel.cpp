// The cross-spectral mixture, K(r) = sum_q Re[ B_q B_q^H exp(2 pi i nu_q.r) ] exp(-|U_q r|^2 / 2), with complex B_q.
// The first components start as overlapping bands that cover the resolved frequencies, so that one of them can close
// in on a resonance. Each spectral line adds a narrow one.
#include <numbers>

#include "kernels/factories.hpp"
#include "kernels/filter_term.hpp"
#include "kernels/scaled_kernel.hpp"

namespace ggpcm {
namespace {

constexpr double kLineHeadroom = 10;

class CsmKernel final : public ScaledKernel {
 public:
  CsmKernel(const KernelSettings& settings, const Layout& layout, const Lines& lines)
      : ScaledKernel(settings, layout),
        rank_(layout.outputs == 1 ? 1 : given_or(settings.latents, std::min(layout.outputs, kUsualLatents))) {
    const int bands = given_or(settings.components, 4);
    for (int q = 0; q < bands; ++q) {
      Vector start = Vector::Constant(axes(), 0.6 / std::sqrt(axes()));
      for (int a = 1; a < axes(); ++a) start[a] *= ((q >> (a - 1)) & 1) == 1 ? -1 : 1;
      add(rung(q, bands), 1.0 / bands, Vector::Zero(axes()), 2, start);
    }
    for (const SpectralLine& line : lines) {
      std::vector<double> typical(geometry().groups());
      for (int a = 0; a < axes(); ++a) typical[geometry().group(a)] = line.length[a];
      add(typical, line.variance, line.frequency, 1, Vector::Zero(axes()));
    }
  }

 private:
  struct Component {
    Vector frequency, frequency_sd;  // the prior of the carrier
    Index imaginary = 0, carrier = 0;
  };

  /// The carrier's prior deviation is `bandwidths` times the width 1 / (2 pi length) of the typical peak.
  void add(const std::vector<double>& typical, double variance, const Vector& frequency, double bandwidths,
           const Vector& start) {
    Component component{frequency, Vector(axes())};
    for (int a = 0; a < axes(); ++a) {
      component.frequency_sd[a] = bandwidths / (2 * std::numbers::pi * typical[geometry().group(a)]);
    }
    declare_scale(typical, kLineHeadroom);
    declare_mixing(rank_, variance, rank_ < outputs() ? static_cast<int>(components_.size()) : 0, rank_);
    component.imaginary = declare(Role::centre, outputs() > 1 ? outputs() * rank_ : 0);
    component.carrier = declare(Role::centre, start);
    components_.push_back(std::move(component));
  }

  [[nodiscard]] Terms build(const Reals& p, Detail /*detail*/) const override {
    Terms terms;
    for (int q = 0; q < std::ssize(components_); ++q) {
      const Component& c = components_[q];
      Taps taps{outputs(), rank_, std::vector<int>(axes()), mixing(q, p), Reals(outputs() * rank_)};
      const Real size = mixing_size(q, p);
      for (Index k = 0; k < std::ssize(taps.imaginary) && outputs() > 1; ++k)
        taps.imaginary[k] = size * p[c.imaginary + k];
      Bumps bumps = autocorrelate(taps);
      bumps.map = map(q, p);
      for (int a = 0; a < axes(); ++a) {
        // A carrier in space would favour one direction on the sphere.
        bumps.carrier.push_back(geometry().on_sphere(a) ? Real(0)
                                                        : c.frequency[a] + c.frequency_sd[a] * p[c.carrier + a]);
      }
      terms.push_back(make_filter_term(bumps, taps));
    }
    return terms;
  }

  int rank_;
  std::vector<Component> components_;
};

}  // namespace

std::unique_ptr<Kernel> make_csm_kernel(const KernelSettings& settings, const Layout& layout, const Lines& lines) {
  return std::make_unique<CsmKernel>(settings, layout, lines);
}

}  // namespace ggpcm
