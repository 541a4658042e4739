#include "inference/mean_field/sites.hpp"

#include "ggpcm/linalg/factor.hpp"
#include "inference/mean_field/sweeps.hpp"

namespace ggpcm::mean_field {
namespace {

Eigen::Map<Vector> stacked(Matrix& filters) { return {filters.data(), filters.size()}; }

/// Filters <- (L L^T)^-1 filters, with the columns stacked.
void divide(const Matrix& factor, Matrix& filters) {
  solve_lower(factor, stacked(filters));
  solve_lower_transposed(factor, stacked(filters));
}

/// Filters <- L L^T filters
void multiply_by(const Matrix& factor, Matrix& filters) {
  stacked(filters) = factor * (factor.transpose() * stacked(filters)).eval();
}

}  // namespace

Sites::Sites(const FreeEnergy& energy, const Parameters& origin, Squares squares)
    : energy_(energy),
      squares_(std::move(squares)),
      pairs_(energy.comm().share(energy.design().pairs())),
      origin_(product(origin)) {}

Sites::Product Sites::product(const Parameters& parameters) const {
  const Design& design = energy_.design();
  Product result{FilterPrior(design, parameters), std::vector<Matrix>(design.outputs),
                 std::vector<Matrix>(design.pairs()), std::vector<Matrix>(design.pairs())};
  const Index taps = result.prior.root.rows();
  energy_.comm().together([&] {
    for (Index pair = pairs_.begin; pair < pairs_.end; ++pair) {
      const Index i = pair / design.latents, j = pair % design.latents;
      if (j == 0) result.factors[i] = cholesky(filter_precision(design, result.prior, squares_, i));
      result.sites[pair] = result.prior.whiten(squares_.quadratic.block(j * taps, pair * taps, taps, taps));
      result.roots[pair] = covariance_root(result.sites[pair]);
    }
  });
  return result;
}

Matrix Sites::change_of_prior(const FilterPrior& prior) const {
  return origin_.prior.root.triangularView<Eigen::Upper>().solve(prior.root);
}

Parameters Sites::carry(const Parameters& held) const {
  const Index latents = energy_.design().latents;
  const Product now = product(held);
  const Matrix change = change_of_prior(now.prior);
  Parameters carried = held;
  carried.mean.setZero();
  carried.roots.setZero();
  for (Index pair = pairs_.begin; pair < pairs_.end; ++pair) {
    if (pair % latents == 0) {
      Matrix mean = held.mean.middleCols(pair, latents);
      multiply_by(origin_.factors[pair / latents], mean);
      mean = change.transpose() * mean;
      divide(now.factors[pair / latents], mean);
      carried.mean.middleCols(pair, latents) = mean;
    }
    Matrix relative = held.root(pair);
    solve_lower(origin_.roots[pair], relative);
    carried.root(pair) = now.roots[pair] * relative;
  }
  energy_.comm().sum_in_place(elements(carried.mean));
  energy_.comm().sum_in_place(elements(carried.roots));
  return carried;
}

Parameters Sites::pull_back(const Parameters& carried, Parameters gradient) const {
  const Index latents = energy_.design().latents, taps = carried.mean.rows();
  const Product now = product(carried);
  const Matrix change = change_of_prior(now.prior);
  Matrix by_mean = Matrix::Zero(taps, carried.mean.cols()), by_roots = Matrix::Zero(taps, carried.roots.cols());
  Matrix by_prior = Matrix::Zero(taps, taps);  // dF = <by_prior, root^-1 d root>
  for (Index pair = pairs_.begin; pair < pairs_.end; ++pair) {
    if (pair % latents == 0) {
      const Matrix mean = carried.mean.middleCols(pair, latents), incoming = gradient.mean.middleCols(pair, latents);
      Matrix adjoint = incoming;
      divide(now.factors[pair / latents], adjoint);
      by_prior += mean * adjoint.transpose() - (incoming - adjoint) * mean.transpose();
      adjoint = change * adjoint;
      multiply_by(origin_.factors[pair / latents], adjoint);
      by_mean.middleCols(pair, latents) = adjoint;
    }
    const Matrix& root = now.roots[pair];
    Matrix relative = carried.root(pair), adjoint = root.transpose() * gradient.root(pair);
    solve_lower(root, relative);
    // The derivative of a Cholesky factor takes one triangle of the whitened change, mirrored here.
    const Matrix triangle = Matrix(adjoint * relative.transpose()).selfadjointView<Eigen::Lower>();
    by_prior -= now.sites[pair] * root * triangle * root.transpose();
    solve_lower_transposed(origin_.roots[pair], adjoint);
    by_roots.middleCols(pair * taps, taps) = adjoint;
  }
  for (Matrix* sum : {&by_mean, &by_roots, &by_prior}) energy_.comm().sum_in_place(elements(*sum));
  gradient.mean = std::move(by_mean);
  gradient.roots = std::move(by_roots);
  now.prior.pull_back(by_prior, gradient);
  return gradient;
}

}  // namespace ggpcm::mean_field
