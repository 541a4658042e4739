#include "kernels/component_term.hpp"

#include "kernels/filter_term.hpp"

namespace ggpcm {
namespace {

Taps product_of(const Taps& mixing, const Taps& filter) {
  if (filter.real.empty()) return mixing;
  const Index n = mixing.rows, latents = mixing.columns;
  const bool complex = !mixing.imaginary.empty();
  Taps taps{.rows = mixing.rows, .columns = mixing.columns, .half_width = filter.half_width};
  for (Index first = 0; first < std::ssize(filter.real); first += latents) {
    for (Index i = 0; i < n; ++i) {
      Real real, imaginary;
      for (Index l = 0; l < latents; ++l) {
        const Index b = i + n * l, f = first + l;
        real += mixing.real[b] * filter.real[f];
        if (!complex) continue;
        real -= mixing.imaginary[b] * filter.imaginary[f];
        imaginary += mixing.real[b] * filter.imaginary[f] + mixing.imaginary[b] * filter.real[f];
      }
      taps.real.push_back(real);
      if (complex) taps.imaginary.push_back(imaginary);
    }
  }
  return taps;
}

}  // namespace

std::shared_ptr<const Term> make_component_term(const MixedFilter& component) {
  const Taps taps = product_of(component.mixing, component.filter);
  Bumps bumps = autocorrelate(taps);
  const Index lags = lattice_points(bumps.half_width);
  for (Index i = 0; i < std::ssize(component.own); ++i) {
    bumps.real[lags / 2 + lags * i * (taps.rows + 1)] += component.own[i] * component.own[i];
  }
  bumps.map = component.map;
  bumps.carrier = component.carrier;
  bumps.delays = component.delays;
  return make_filter_term(bumps, taps, component.own);
}

}  // namespace ggpcm
