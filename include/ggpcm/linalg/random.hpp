#pragma once

#include <cstdint>

#include "ggpcm/linalg/matrix.hpp"

namespace ggpcm {

/// Random numbers that are a pure function (Philox) of a key and an index, so the rank count cannot change them.
class Random {
 public:
  explicit Random(std::uint64_t seed) : key_(seed) {}

  /// An independent generator for a numbered purpose.
  [[nodiscard]] Random stream(std::uint64_t label) const;
  [[nodiscard]] std::uint64_t bits(std::uint64_t index) const;
  /// In (0, 1).
  [[nodiscard]] double uniform(std::uint64_t index) const;
  [[nodiscard]] double normal(std::uint64_t index) const;
  /// normal(0), normal(1), ..., down the columns.
  [[nodiscard]] Matrix normals(Index rows, Index columns = 1) const;

 private:
  std::uint64_t key_;
};

}  // namespace ggpcm
