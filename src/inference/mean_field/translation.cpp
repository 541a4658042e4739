#include "inference/mean_field/translation.hpp"

#include "ggpcm/linalg/factor.hpp"

namespace ggpcm::mean_field {
namespace {

Matrix dense_lower(const BlockTridiagonal& band, const BandShape& shape) {
  Matrix dense = Matrix::Zero(shape.size(), shape.size());
  for (Index j = 0; j < shape.size(); ++j) {
    const Index end = std::min(shape.sheets, j / shape.sheet_size + shape.reach + 1) * shape.sheet_size;
    for (Index i = j; i < end; ++i) dense(i, j) = band(i, j);
  }
  return dense;
}

}  // namespace

DirectModel to_direct(const FreeEnergy& energy, const Parameters& parameters) {
  const Lattice& lattice = energy.lattice();
  const Design& design = lattice.design;
  const FilterPrior prior(design, parameters);
  const Index taps = design.taps().count(), points = lattice.points.count();
  const Eigen::ArrayXd step = design.step, rho = 1 - prior.alpha.array() / kBump;
  // White noise integrated over a cell has the cell's volume as its variance, which the filters make up for.
  const double volume = step.prod();
  DirectModel model{.outputs = design.outputs,
                    .latents = design.latents,
                    .s2 = std::pow(parameters.amplitude, 2) / volume,
                    .alpha = prior.alpha.array() / step.square(),
                    .gamma = kBump * rho / step.square(),
                    .omega = kSmoothing / step.square(),
                    .filter_points = Matrix(taps, design.axes()),
                    .excitation_points = Matrix(points, design.axes())};
  Matrix bumps = Matrix::Constant(taps, taps, 1 / std::sqrt(volume));  // from the weights c to H(T)
  for (int a = 0; a < design.axes(); ++a) {
    const Vector m = Vector::NullaryExpr(
        taps, [&](Index k) { return static_cast<double>(design.taps().point(k)[a] - design.half_width[a]); });
    model.filter_points.col(a) = step[a] / rho[a] * m;
    for (Index k = 0; k < taps; ++k) bumps.col(k).array() *= (-kBump * (m.array() / rho[a] - m[k]).square()).exp();
    for (Index z = 0; z < points; ++z) {
      model.excitation_points(z, a) = lattice.origin[a] + step[a] * static_cast<double>(lattice.points.point(z)[a]);
    }
  }
  for (Index pair = 0; pair < design.pairs(); ++pair) {
    const Matrix root = bumps * prior.root * parameters.root(pair);
    model.filter_mean.emplace_back(bumps * prior.root * parameters.mean.col(pair));
    model.filter_covariance.emplace_back(root * root.transpose());
  }

  const Spread sums = energy.weighted(parameters.noise);
  const Matrix precision =
      dense_lower(energy.solver().precision(energy.comm(), sums, parameters, prior, energy.family()), lattice.band());
  const Matrix kx = model.excitation_prior() / std::sqrt(volume);
  Matrix to_inducing = Matrix::Zero(precision.rows(), precision.cols());
  for (Index j = 0; j < design.latents; ++j) {
    for (Index z = 0; z < points; ++z) {
      to_inducing.block(j * points, lattice.unknown(lattice.points.point(z)) + j, points, 1) = kx.col(z);
    }
  }
  model.excitation_mean =
      to_inducing * energy.solver().infer(energy.comm(), sums, parameters, prior, energy.family()).mean;
  model.excitation_covariance = to_inducing * inverse_from_cholesky(cholesky(precision)) * to_inducing.transpose();
  return model;
}

}  // namespace ggpcm::mean_field
