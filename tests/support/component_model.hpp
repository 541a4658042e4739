#pragma once

#include "ggpcm/engines/engine.hpp"
#include "kernels/component_term.hpp"

namespace ggpcm::testing {

/// A family of processes with two ComponentTerms: a short one with a filter, and a longer one that may have a carrier.
struct ComponentModel {
  int axes = 1, outputs = 2, latents = 2;
  bool carrier = false, delays = false;
  TrendBasis basis;
  double scale = 0.04;  ///< of the short term; the other is twice as long

  [[nodiscard]] std::vector<MixedFilter> components(const std::function<Real()>& next) const {
    const auto several = [&](Index count, double size) {
      Reals reals;
      for (Index k = 0; k < count; ++k) reals.push_back(size * next());
      return reals;
    };
    std::vector<MixedFilter> result;
    const Reals shifts = several(delays ? outputs : 0, scale / 2);
    for (const int q : {0, 1}) {
      const Index parts = carrier && q == 1 ? 1 : 0;
      MixedFilter& c = result.emplace_back(MixedFilter{.mixing = {outputs, latents, std::vector(axes, 0)}});
      c.mixing.real = several(outputs * latents, 0.5);
      c.mixing.imaginary = several(parts * outputs * latents, 0.5);
      if (q == 0 || (carrier && !delays)) {
        c.filter = {latents, latents, std::vector(axes, 1)};
        const Index taps = lattice_points(c.filter.half_width) * latents * latents;
        c.filter.real = several(taps, 1 / std::sqrt(taps));
        c.filter.imaginary = several(parts * taps, 1 / std::sqrt(taps));
      }
      c.own = several(outputs, 0.3);
      for (int k = 0; k < axes * axes; ++k)
        c.map.push_back(((k % (axes + 1) == 0 ? 1 : 0) + 0.1 * next()) / scale / (1 + q));
      for (int a = 0; a < parts * axes; ++a) c.carrier.push_back((0.15 + 0.02 * next()) / scale);
      c.delays = shifts;
    }
    return result;
  }

  [[nodiscard]] Index kernel_size() const {
    Index count = 0;
    (void)components([&] { return Real(static_cast<double>(++count)); });
    return count;
  }

  /// The kernel's parameters, the noise variances, then the trend's coefficients.
  [[nodiscard]] Vector parameters(std::uint64_t seed) const {
    Vector result = Random(seed).normals(kernel_size() + outputs * (1 + basis.size()));
    result.segment(kernel_size(), outputs) = Vector::LinSpaced(outputs, 0.2, 0.1);
    return result;
  }

  [[nodiscard]] Process at(const Vector& parameters) const {
    const Index size = parameters.size() - outputs * (1 + basis.size());
    auto tape = std::make_shared<Tape>();
    const Reals variables = tape->variables(parameters.head(size));
    Index next = 0;
    Terms terms;
    for (const MixedFilter& c : components([&] { return variables[next++]; })) terms.push_back(make_component_term(c));
    return {Covariance(axes, outputs, terms, tape, size),
            parameters.segment(size, outputs),
            {basis, parameters.tail(basis.size() * outputs).reshaped(basis.size(), outputs)}};
  }
};

}  // namespace ggpcm::testing
