#include "inference/fisher.hpp"

#include "ggpcm/linalg/factor.hpp"

namespace ggpcm {

Fisher::Fisher(const Communicator& comm, BlocksEngine& engine, const ProcessFamily& family, const Vector& parameters,
               Detail detail, const std::vector<Index>& indices, Index scores, const Random& random) {
  std::vector<double> here;
  Index count = 0;
  engine.simulate_scores(family.at(parameters, detail), scores, random, [&](const Likelihood& score) {
    const Vector gradient = family.gradient(parameters, score);
    for (const Index i : indices) here.push_back(gradient[i]);
    ++count;
  });
  scores_ = all_gather_rows(comm, Eigen::Map<const RowMatrix>(here.data(), count, std::ssize(indices)));
}

Matrix Fisher::curvature() const {
  Matrix result = Matrix::Zero(scores_.cols(), scores_.cols());
  add_outer_product(1, scores_.transpose(), 0, result);
  result.diagonal() = (1 + 0.001) * result.diagonal().array() + 1;
  return result;
}

Fisher::Laplace Fisher::laplace(const Matrix& normals) const {
  // With F = sum lambda v v^T, (I + F)^(-1/2) = I - sum w w^T / (s + s^2), where w = sqrt(lambda) v and s^2 = 1 +
  // lambda.
  if (scores_.size() == 0) return {normals, 0};
  const bool wide = scores_.rows() < scores_.cols();
  const Matrix tall = wide ? Matrix(scores_.transpose()) : Matrix(scores_);
  const SymmetricEigen eigen = symmetric_eigen(tall.transpose() * tall);
  const Vector values = eigen.values.cwiseMax(0.0), s = (1 + values.array()).sqrt();
  const Matrix w = wide ? Matrix(tall * eigen.vectors) : Matrix(eigen.vectors * values.cwiseSqrt().asDiagonal());
  const Matrix along = (s + s.cwiseAbs2()).cwiseInverse().asDiagonal() * (w.transpose() * normals);
  return {normals - w * along, s.array().log().sum()};
}

}  // namespace ggpcm
