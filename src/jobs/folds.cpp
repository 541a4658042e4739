#include "jobs/folds.hpp"

#include <algorithm>
#include <cmath>

#include "ggpcm/linalg/random.hpp"

namespace ggpcm {

std::vector<int> contiguous_folds(const Observations& data, const Layout& layout, int folds) {
  const int dimensions = layout.axes - (layout.sphere ? 1 : 0);
  const int tiles = std::max(folds, static_cast<int>(std::ceil(std::pow(4.0 * folds, 1.0 / dimensions) - 1e-9)));
  std::vector<int> fold(data.size());
  for (Index i = 0; i < data.size(); ++i) {
    Index diagonal = data.output(i) + data.replicate(i);
    for (int a = 0; a < layout.axes; ++a) {
      // The small shift keeps points of a lattice off the edges of the tiles, where rounding would decide.
      const double position = (data.x(i)[a] - layout.lower[a]) / layout.extent(a) * tiles + 1e-7;
      diagonal += std::clamp(static_cast<int>(position), 0, tiles - 1);
    }
    fold[i] = static_cast<int>(diagonal % folds);
  }
  return fold;
}

std::vector<int> random_folds(const Observations& data, int folds, std::uint64_t seed) {
  const Random random(seed);
  std::vector<int> fold(data.size());
  for (Index i = 0; i < data.size(); ++i) {
    const std::uint64_t place = point_hash(data.x(i), data.axes, data.replicate(i));
    fold[i] = static_cast<int>(random.stream(data.output(i)).bits(place) % folds);
  }
  return fold;
}

}  // namespace ggpcm
