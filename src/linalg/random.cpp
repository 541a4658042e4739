#include "ggpcm/linalg/random.hpp"

#include <Random123/philox.h>

#include <cmath>
#include <numbers>

namespace ggpcm {
namespace {

r123::Philox2x64::ctr_type philox(std::uint64_t key, std::uint64_t index, std::uint64_t purpose) {
  return r123::Philox2x64()({{index, purpose}}, {{key}});
}

double open_unit_interval(std::uint64_t bits) { return (static_cast<double>(bits >> 12) + 0.5) * 0x1p-52; }

}  // namespace

Random Random::stream(std::uint64_t label) const { return Random(philox(key_, label, 1)[0]); }

std::uint64_t Random::bits(std::uint64_t index) const { return philox(key_, index, 0)[0]; }

double Random::uniform(std::uint64_t index) const { return open_unit_interval(bits(index)); }

double Random::normal(std::uint64_t index) const {
  const auto words = philox(key_, index, 2);  // Box-Muller
  return std::sqrt(-2 * std::log(open_unit_interval(words[0]))) *
         std::cos(2 * std::numbers::pi * open_unit_interval(words[1]));
}

Matrix Random::normals(Index rows, Index columns) const {
  Matrix result(rows, columns);
  for (Index i = 0; i < result.size(); ++i) result.data()[i] = normal(i);
  return result;
}

}  // namespace ggpcm
