#pragma once

#include <vector>

#include "inference/process_family.hpp"

namespace ggpcm {

/// The Fisher information F of some parameters, estimated as S^T S from simulated scores. With their prior, the
/// curvature of the log posterior is about I + F.
class Fisher {
 public:
  /// Collective.
  Fisher(const Communicator& comm, BlocksEngine& engine, const ProcessFamily& family, const Vector& parameters,
         Detail detail, const std::vector<Index>& indices, Index scores, const Random& random);

  [[nodiscard]] Vector diagonal() const { return scores_.colwise().squaredNorm(); }
  /// Makes it the information in this share of the data.
  void scale(double share) { scores_ *= std::sqrt(share); }
  /// I + F, with its diagonal raised a little to make up for the directions that few scores miss. Lower triangle.
  [[nodiscard]] Matrix curvature() const;

  /// The Laplace approximation N(0, (I + F)^-1).
  struct Laplace {
    Matrix draws;              ///< (I + F)^(-1/2) times the given normals
    double occam_penalty = 0;  ///< log |I + F| / 2
  };
  [[nodiscard]] Laplace laplace(const Matrix& normals) const;

 private:
  RowMatrix scores_;
};

}  // namespace ggpcm
