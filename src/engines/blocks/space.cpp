#include "engines/blocks/space.hpp"

#include <algorithm>
#include <cmath>

#include "ggpcm/linalg/factor.hpp"

namespace ggpcm {

SearchSpace::SearchSpace(const Layout& layout, const Matrix& metric) : map_(metric * layout.spacing.asDiagonal()) {
  map_ = (map_ * (256 / map_.cwiseAbs().maxCoeff())).array().rint() / 256;
  map_ = map_ * layout.spacing.cwiseInverse().asDiagonal();
  for (int a = 0; a < axes(); ++a) {
    for (int b = 0; b < axes(); ++b) {
      origin_[a] += std::min(map_(a, b) * layout.lower[b], map_(a, b) * layout.upper[b]);
      size_[a] += std::abs(map_(a, b)) * (layout.upper[b] - layout.lower[b]);
    }
    // Uneven margins keep the points of a lattice off the edges of the cells that halve this box.
    origin_[a] -= 0.0381966;
    size_[a] += 0.1414214;
  }
}

Place SearchSpace::place(const double* x) const {
  Place u{};
  for (int a = 0; a < axes(); ++a) {
    for (int b = 0; b < axes(); ++b) u[a] += map_(a, b) * x[b];
    u[a] -= origin_[a];
  }
  return u;
}

std::uint64_t SearchSpace::morton(const double* x) const {
  const int bits = std::min(40, 60 / axes());
  const Place u = place(x);
  const double side = *std::ranges::max_element(size_), cells = static_cast<double>(std::uint64_t{1} << bits);
  std::uint64_t code = 0;
  for (int a = 0; a < axes(); ++a) {
    const auto cell = static_cast<std::uint64_t>(std::clamp(u[a] / side * cells, 0.0, cells - 1));
    for (int bit = 0; bit < bits; ++bit) code |= ((cell >> bit) & 1U) << (bit * axes() + a);
  }
  return code;
}

bool SearchSpace::resembles(const SearchSpace& other) const {
  // The squared stretches that take one space to the other are the eigenvalues of L^-1 V^T V L^-T, where L L^T = U^T U.
  Matrix relative = other.map_.transpose();
  solve_lower(cholesky(map_.transpose() * map_), relative);
  const Vector stretches = symmetric_eigen(relative * relative.transpose()).values;
  return stretches.maxCoeff() < 1.3 * 1.3 * stretches.minCoeff();
}

}  // namespace ggpcm
