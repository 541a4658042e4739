// Instantaneous mixing (Model 8), K(r) = sum_q B_q B_q^T profile(|U_q r|), and its convolutional form (Model 9), in
// which each output first smooths each latent process with a Gaussian filter.
#include <algorithm>

#include "kernels/factories.hpp"
#include "kernels/profile_term.hpp"
#include "kernels/scaled_kernel.hpp"
#include "kernels/smoothed_term.hpp"

namespace ggpcm {
namespace {

/// A row of Table 4.1.
struct Form {
  int components = 1;      // Q, the number of distinct latent kernels
  int rank = 1;            // latent processes with each
  bool shared = false;     // the components have one mixing matrix, up to a factor
  bool own_parts = false;  // each output also has a process to itself
  bool smoothed = false;
};

Form form_of(MixingModel model, const KernelSettings& settings, int outputs) {
  const int rank = outputs == 1 ? 1 : given_or(settings.latents, outputs);
  const auto factors = [&](int standard) {
    return given_or(settings.latents, given_or(settings.components, standard));
  };
  switch (model) {
    case MixingModel::icm:
      return {.components = given_or(settings.components, 1), .rank = rank, .shared = true};
    case MixingModel::mtgp:
      return {.rank = rank};
    case MixingModel::slfm:
      return {.components = factors(std::clamp(outputs, 2, kUsualLatents))};
    case MixingModel::cgp:
      return {.components = factors(2), .own_parts = true};
    case MixingModel::cmogp:
      return {.components = given_or(settings.components, 3), .rank = rank, .smoothed = true};
    default:
      return {.components = given_or(settings.components, 3), .rank = rank};
  }
}

class MixingKernel final : public ScaledKernel {
 public:
  MixingKernel(const Form& form, const KernelSettings& settings, const Layout& layout)
      : ScaledKernel(settings, layout),
        form_(form),
        profile_(settings.profile.empty() ? Profile::matern32 : parse_profile(settings.profile)) {
    const double variance = (form.own_parts ? 0.7 : 1.0) / form.components;
    const bool factors = form.rank < outputs();  // then the components share out the outputs between them
    for (int q = 0; q < form.components; ++q) {
      declare_scale(rung(q, form.components));
      if (form.shared && q > 0) continue;
      const int period = factors && !form.shared ? form.rank * form.components : form.rank;
      declare_mixing(form.rank, variance, factors ? q * form.rank : 0, period);
    }
    weights_ = declare(Role::centre, form.shared ? form.components - 1 : 0);
    for (int i = 0; i < outputs() && form.own_parts; ++i) declare_scale(rung(0, 1));
    own_ = declare(Role::centre, form.own_parts ? outputs() : 0);
    widths_ = declare(Role::centre, form.smoothed ? form.components * outputs() * geometry().groups() : 0);
  }

 private:
  [[nodiscard]] Reals outer_product(const Reals& b) const {
    const Index n = outputs();
    Reals product(n * n);
    for (Index i = 0; i < n; ++i) {
      for (Index k = 0; k <= i; ++k) {
        for (Index j = 0; j < form_.rank; ++j) product[i * n + k] += b[i + n * j] * b[k + n * j];
        product[k * n + i] = product[i * n + k];
      }
    }
    return product;
  }

  /// In units of the latent process's length, a filter's width adds to 1 in quadrature.
  [[nodiscard]] Reals squared_widths(int q, const Reals& p) const {
    Reals squared;
    for (int i = 0; i < outputs(); ++i) {
      for (int a = 0; a < axes(); ++a) {
        const Real parameter = p[widths_ + (q * outputs() + i) * geometry().groups() + geometry().group(a)];
        const Real width = 0.5 * exp(soft_clamp(parameter, -20, 3));
        squared.push_back(1 + width * width);
      }
    }
    return squared;
  }

  [[nodiscard]] Terms build(const Reals& p, Detail /*detail*/) const override {
    Terms terms;
    for (int q = 0; q < form_.components; ++q) {
      Reals b = mixing(form_.shared ? 0 : q, p);
      if (form_.shared && q > 0) {
        const Real weight = positive(1, p[weights_ + q - 1]);
        for (Real& entry : b) entry *= weight;
      }
      terms.push_back(form_.smoothed
                          ? make_smoothed_term({outputs(), map(q, p), b, squared_widths(q, p)})
                          : make_profile_term({profile_, outputs(), 0, outputs(), map(q, p), outer_product(b)}));
    }
    for (int i = 0; i < outputs() && form_.own_parts; ++i) {
      const Real size = positive(0.5, p[own_ + i]);
      terms.push_back(make_profile_term({profile_, outputs(), i, 1, map(form_.components + i, p), {size * size}}));
    }
    return terms;
  }

  Form form_;
  Profile profile_;
  Index weights_ = 0, own_ = 0, widths_ = 0;  // where these parameters begin
};

}  // namespace

std::unique_ptr<Kernel> make_mixing_kernel(MixingModel model, const KernelSettings& settings, const Layout& layout) {
  return std::make_unique<MixingKernel>(form_of(model, settings, layout.outputs), settings, layout);
}

}  // namespace ggpcm
