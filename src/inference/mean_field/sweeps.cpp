#include "inference/mean_field/sweeps.hpp"

#include "ggpcm/linalg/factor.hpp"
#include "ggpcm/linalg/random.hpp"

namespace ggpcm::mean_field {
namespace {

constexpr double kStartingNoise = 0.1;
constexpr int kLeastSquaresRounds = 2;

/// A^-1 b
Vector solve(const Matrix& a, Vector b) {
  const Matrix factor = cholesky(a);
  solve_lower(factor, b);
  solve_lower_transposed(factor, b);
  return b;
}

void update_filters(const FreeEnergy& energy, const Squares& squares, Parameters& parameters) {
  const Design& design = energy.design();
  const Communicator& comm = energy.comm();
  const FilterPrior prior(design, parameters);
  const Index taps = prior.root.rows();
  parameters.mean.setZero();
  parameters.roots.setZero();
  comm.together([&] {
    const Range own = comm.share(design.pairs());
    for (Index pair = own.begin; pair < own.end; ++pair) {
      const Index i = pair / design.latents, j = pair % design.latents;
      parameters.root(pair) = covariance_root(prior.whiten(squares.quadratic.block(j * taps, pair * taps, taps, taps)));
      if (j > 0) continue;  // an output's means are solved together, by the rank with its first pair
      const Vector linear = Squares::of(squares.linear, i, design.outputs) * parameters.residual_weights(i);
      const Matrix whitened = prior.root.transpose() * Eigen::Map<const Matrix>(linear.data(), taps, design.latents);
      Eigen::Map<Vector>(parameters.mean.col(pair).data(), linear.size()) =
          solve(filter_precision(design, prior, squares, i), Eigen::Map<const Vector>(whitened.data(), linear.size()));
    }
  });
  comm.sum_in_place(elements(parameters.mean));
  comm.sum_in_place(elements(parameters.roots));
}

/// A least-squares step, damped so that regressors that are collinear, or have no data, stay where they are.
Vector trend_step(const ConstMatrixRef& gram, const Vector& correlations) {
  const Index regressors = gram.rows() - 1;
  if (regressors == 0) return {};
  Matrix normal = gram.bottomRightCorner(regressors, regressors);
  normal.diagonal().array() += 1e-6 * (1 + normal.trace());
  return solve(normal, correlations.tail(regressors));
}

/// Outputs x latents: the principal components of the outputs' smoothed residuals, with rows of unit length.
Matrix starting_mixture(const FreeEnergy& energy, const Parameters& parameters) {
  const Design& design = energy.design();
  const Lattice& lattice = energy.lattice();
  Matrix fields = Matrix::Zero(lattice.cells.count(), design.outputs);
  for (Index i = 0; i < design.outputs; ++i) {
    const Vector field = Squares::of(energy.unweighted().values, i, design.outputs) * parameters.residual_weights(i);
    lattice.for_each_point(energy.own_sheets(),
                           [&](const Point& z) { fields(lattice.cell(z), i) = field[lattice.cell(z)]; });
  }
  Matrix products = fields.transpose() * fields;
  energy.comm().sum_in_place(elements(products));
  const Vector scales = (products.diagonal().array().sqrt() + 1e-6).inverse();
  products = scales.asDiagonal() * products * scales.asDiagonal();
  // The fixed disturbance parts equal eigenvalues, between which rounding would otherwise choose.
  const Matrix disturbance = 0.01 * Random(0).normals(design.outputs, design.outputs);
  const SymmetricEigen components = symmetric_eigen(products + disturbance + disturbance.transpose());
  Matrix mixture(design.outputs, design.latents);
  for (Index j = 0; j < design.latents; ++j) {
    const Index k = design.outputs - 1 - j % design.outputs;
    mixture.col(j) = std::copysign(std::sqrt(std::max(components.values[k], 0.01)), components.vectors.col(k).sum()) *
                     components.vectors.col(k);
  }
  return mixture.rowwise().normalized();
}

/// Least squares leaves the scale free, to be traded between filters and excitations. This gives it to the filters that
/// white excitations need for outputs of unit variance.
void normalise(const Design& design, const FilterPrior& prior, Parameters& parameters) {
  const Matrix filters = prior.root * parameters.mean;
  const double variance = filters.cwiseProduct(prior.overlap * filters).sum() / design.outputs;
  parameters.mean /= std::sqrt(variance + 1e-6);
}

}  // namespace

Matrix covariance_root(Matrix site) {
  site.diagonal().array() += 1;
  return cholesky(inverse_from_cholesky(cholesky(std::move(site))));
}

Matrix filter_precision(const Design& design, const FilterPrior& prior, const Squares& squares, Index output) {
  const Index taps = prior.root.rows();
  Matrix precision = Squares::of(squares.quadratic, output, design.outputs);
  for (Index column = 0; column < precision.cols(); column += taps) {
    for (Index row = column; row < precision.rows(); row += taps) {
      precision.block(row, column, taps, taps) = prior.whiten(precision.block(row, column, taps, taps));
    }
  }
  precision.diagonal().array() += 1;
  return precision.selfadjointView<Eigen::Lower>();
}

Parameters sweep(const FreeEnergy& energy, Parameters parameters, const Evaluation& at) {
  const Design& design = energy.design();
  update_filters(energy, at.squares, parameters);

  const Matrix filters = mean_filters(design, parameters, FilterPrior(design, parameters));
  for (Index i = 0; i < design.outputs; ++i) {
    const auto gram = Squares::of(at.squares.gram, i, design.outputs);
    const auto linear = Squares::of(at.squares.linear, i, design.outputs);
    parameters.trend.col(i) +=
        trend_step(gram, gram * parameters.residual_weights(i) - linear.transpose() * filters.col(i));
  }

  // Without known noise, the ratio sets the noise to the mean expected squared residual. With it, the ratio's square
  // root maximises a lower bound that touches the free energy.
  const Vector squares = energy.expected_squares(at.noise_squares ? *at.noise_squares : at.squares, parameters);
  for (Index i = 0; i < design.outputs; ++i) {
    if (at.squares.weight[i] == 0) continue;
    const double ratio = std::max(0.0, squares[i] / (parameters.noise[i] * at.squares.weight[i]));
    parameters.noise[i] = std::max(kSmallestNoise, parameters.noise[i] * (at.noise_squares ? std::sqrt(ratio) : ratio));
  }
  return parameters;
}

Parameters basis_function_start(const FreeEnergy& energy) {
  const Design& design = energy.design();
  const Spread& sums = energy.unweighted();
  const Box taps = design.taps();
  Parameters start{.mean = Matrix::Zero(taps.count(), design.pairs()),
                   .roots = Matrix::Zero(taps.count(), taps.count() * design.pairs()),
                   .noise = Vector::Constant(design.outputs, kStartingNoise),
                   .trend = Matrix::Zero(sums.width() - 1, design.outputs),
                   .decay = Vector(design.axes())};
  for (int a = 0; a < design.axes(); ++a) start.decay[a] = decay_bounds(design.half_width[a]).start;
  start.amplitude = 1 / std::sqrt(design.latents * FilterPrior(design, start).energy);
  for (Index i = 0; i < design.outputs; ++i) {
    const auto gram = Squares::of(sums.gram, i, design.outputs);
    start.trend.col(i) = trend_step(gram, gram.col(0));
  }

  // Excitations beyond the number of outputs start with shifted bumps, or they could never come to differ.
  const FilterPrior prior(design, start);
  const Matrix mixture = starting_mixture(energy, start);
  for (Index pair = 0; pair < design.pairs(); ++pair) {
    const Index j = pair % design.latents;
    start.mean((taps.count() / 2 + j / design.outputs) % taps.count(), pair) = mixture(pair / design.latents, j);
    start.root(pair).setIdentity();
  }
  solve_lower_transposed(prior.root.transpose(), start.mean);
  normalise(design, prior, start);
  for (int round = 0; round < kLeastSquaresRounds; ++round) {
    update_filters(energy, energy.evaluate(start, Family::point).squares, start);
    normalise(design, prior, start);
  }
  return start;
}

}  // namespace ggpcm::mean_field
