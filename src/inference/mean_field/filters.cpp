#include "inference/mean_field/filters.hpp"

#include "ggpcm/linalg/factor.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm::mean_field {
namespace {

/// The Kronecker product, with the indices of `fast` varying fastest.
Matrix kronecker(const Matrix& slow, const Matrix& fast) {
  Matrix product(slow.rows() * fast.rows(), slow.cols() * fast.cols());
  for (Index j = 0; j < slow.cols(); ++j) {
    for (Index i = 0; i < slow.rows(); ++i) {
      product.block(i * fast.rows(), j * fast.cols(), fast.rows(), fast.cols()) = slow(i, j) * fast;
    }
  }
  return product;
}

struct AxisPrior {
  Matrix root, generator, overlap;
};

/// The precision is E^-1 G E^-1, with E = diag exp(-kappa m^2) and G = exp(-(b + kappa) (m - n)^2) = U U^T. Only G,
/// which is well conditioned, is factorised: root = E U^-T.
AxisPrior axis_prior(int half_width, double decay) {
  const Index size = 2 * half_width + 1;
  Matrix gram(size, size), change(size, size), overlap(size, size);
  Vector window(size);
  for (int n = -half_width; n <= half_width; ++n) {
    window[n + half_width] = gaussian(decay, n);
    for (int m = -half_width; m <= half_width; ++m) {
      const double value = gaussian(kBump + decay, m - n);
      gram(m + half_width, n + half_width) = value;
      change(m + half_width, n + half_width) = 2 * decay * m * n * value;
      overlap(m + half_width, n + half_width) = std::sqrt(kPi / (2 * kBump)) * gaussian(kBump / 2, m - n);
    }
  }
  Matrix inverse = Matrix::Identity(size, size);
  solve_lower_transposed(cholesky(gram), inverse);
  // The derivative of a Cholesky factor keeps one triangle of the whitened change, and half of its diagonal.
  Matrix generator = -inverse.transpose() * change * inverse;
  generator.triangularView<Eigen::StrictlyLower>().setZero();
  generator.diagonal() /= 2;
  return {window.asDiagonal() * inverse, generator, overlap};
}

}  // namespace

Vector Parameters::residual_weights(Index output) const {
  Vector weights(1 + trend.rows());
  weights[0] = 1;
  weights.tail(trend.rows()) = -trend.col(output);
  return weights;
}

FilterPrior::FilterPrior(const Design& design, const Parameters& parameters)
    : root(Matrix::Constant(1, 1, parameters.amplitude)), overlap(Matrix::Ones(1, 1)), decay(parameters.decay) {
  for (int a = 0; a < design.axes(); ++a) {
    const AxisPrior axis = axis_prior(design.half_width[a], decay[a]);
    for (Matrix& earlier : generators)
      earlier = kronecker(Matrix::Identity(axis.root.rows(), axis.root.rows()), earlier);
    generators.push_back(kronecker(axis.generator, Matrix::Identity(root.rows(), root.rows())));
    root = kronecker(axis.root, root);
    overlap = kronecker(axis.overlap, overlap);
  }
  const Eigen::ArrayXd rho = kBump / (kBump + decay.array()), gamma = kBump * rho;
  alpha = decay.array() * rho;
  alpha_by_decay = alpha.array() * rho;
  const double s2 = parameters.amplitude * parameters.amplitude, total = kBump + kSmoothing;
  energy = s2 * (kPi / (2 * alpha.array())).sqrt().prod();
  peak = s2 * (kPi / (total * total - gamma.square()).sqrt()).prod();
  p = alpha.array() * kSmoothing / (alpha.array() + kSmoothing);
  q = (kBump + gamma) * kSmoothing / (total + gamma);
}

void FilterPrior::pull_back(const Matrix& by_root, Parameters& gradient) const {
  gradient.amplitude += by_root.trace();
  for (Index a = 0; a < decay.size(); ++a) gradient.decay[a] += by_root.cwiseProduct(generators[a]).sum();
}

Matrix mean_filters(const Design& design, const Parameters& parameters, const FilterPrior& prior) {
  Matrix filters = prior.root * parameters.mean;
  filters.resize(filters.rows() * design.latents, design.outputs);
  return filters;
}

Matrix second_moments(const Communicator& comm, const Design& design, const Parameters& parameters,
                      const FilterPrior& prior) {
  const Index taps = prior.root.rows();
  const Matrix filters = mean_filters(design, parameters, prior), covariance = prior.root * prior.root.transpose();
  Matrix moments = Matrix::Zero(filters.rows(), taps * design.pairs());
  const Range own = comm.share(design.pairs());
  comm.counters().add("mean_field.pairs", static_cast<double>(own.size()));
  for (Index pair = own.begin; pair < own.end; ++pair) {
    const Index i = pair / design.latents, first = pair % design.latents * taps;
    auto columns = moments.middleCols(pair * taps, taps);
    columns = filters.col(i) * filters.col(i).segment(first, taps).transpose();
    const Matrix spread = prior.root * parameters.root(pair);
    columns.middleRows(first, taps) += spread * spread.transpose() - covariance;
  }
  comm.sum_in_place(elements(moments));
  return moments;
}

}  // namespace ggpcm::mean_field
