#pragma once

#include <cmath>

#include "ggpcm/data/observations.hpp"
#include "ggpcm/linalg/random.hpp"

namespace ggpcm {

/// This rank's share of white noise in the unit cube, scattered or on a lattice. Every output is at every point.
inline Observations simulated_values(const Communicator& comm, Index values, int axes, int outputs = 1,
                                     bool lattice = false) {
  const Range own = comm.share(values);
  const Index side = std::lround(std::ceil(std::pow(values / outputs, 1.0 / axes)));
  Observations data{axes, outputs};
  data.resize(own.size());
  for (Index i = own.begin; i < own.end; ++i) {
    std::array<double, kMaxAxes> x{};
    for (Index a = axes - 1, rest = i / outputs; a >= 0; --a, rest /= side) {
      x[a] = lattice ? static_cast<double>(rest % side) / static_cast<double>(side)
                     : Random(1).uniform(i / outputs * axes + a);
    }
    data.set(i - own.begin, x.data(), static_cast<int>(i % outputs), Random(2).normal(i));
  }
  return data;
}

}  // namespace ggpcm
