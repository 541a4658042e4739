#include "inference/mean_field/coordinates.hpp"

#include "ggpcm/linalg/factor.hpp"

namespace ggpcm::mean_field {
namespace {

const double kDiagonalUnit = std::sqrt(0.5);  // the curvature in a log standard deviation is 2

/// The logarithms of the noise, the amplitude and the decay, or a gradient's own entries; then the trend.
Vector scalars_of(const Parameters& parameters, bool logarithms) {
  Vector scalars(parameters.noise.size() + 1 + parameters.decay.size());
  scalars << parameters.noise, parameters.amplitude, parameters.decay;
  if (logarithms) scalars = scalars.array().log();
  scalars.conservativeResize(scalars.size() + parameters.trend.size());
  scalars.tail(parameters.trend.size()) = Eigen::Map<const Vector>(parameters.trend.data(), parameters.trend.size());
  return scalars;
}

/// Every shift of every filter, whitened, and then combined to have unit curvature under the filters' prior plus
/// `stiffness`, which stands for the excitations' prior.
Matrix convolutions(const Design& design, const Matrix& filters, const FilterPrior& prior, double stiffness) {
  const Box box = design.taps();
  const Index taps = box.count();
  const Point centre = box.point(taps / 2);
  Matrix moves = Matrix::Zero(taps * design.outputs, filters.rows());
  for (Index lag = 0; lag < taps; ++lag) {
    for (Index m = 0; m < taps; ++m) {
      Point from = box.point(m);
      bool inside = true;
      for (int a = 0; a < kAxes; ++a) {
        from[a] += box.point(lag)[a] - centre[a];
        inside = inside && from[a] >= 0 && from[a] < box.size[a];
      }
      for (Index pair = 0; inside && pair < design.pairs(); ++pair) {
        const Index i = pair / design.latents, first = pair % design.latents * taps;
        moves(i * taps + m, first + lag) = filters(first + box.number(from), i);
      }
    }
  }
  solve_lower_transposed(prior.root.transpose(), Eigen::Map<Matrix>(moves.data(), taps, moves.size() / taps));
  Matrix curvature = moves.transpose() * moves, scaled = moves.transpose();
  curvature.diagonal() = (1 + 1e-8) * curvature.diagonal().array() + stiffness;
  solve_lower(cholesky(curvature), scaled);
  return scaled.transpose();
}

}  // namespace

Coordinates::Coordinates(const FreeEnergy& energy, Parameters origin, const Evaluation& at)
    : energy_(energy),
      origin_(std::move(origin)),
      sites_(energy, origin_, at.squares),
      pairs_(energy.comm().share(energy.design().pairs())),
      scalars_(scalars_of(origin_, true)) {
  const Design& design = energy.design();
  const FilterPrior& prior = sites_.origin_prior();
  const Vector& counts = energy.unweighted().count;
  // The excitations' prior resists in proportion to the number of their values that the data determine.
  const double stiffness = std::clamp(counts.maxCoeff(), 1.0, static_cast<double>(energy.lattice().points.count()));
  convolutions_ = convolutions(design, mean_filters(design, origin_, prior), prior, stiffness);
  const Matrix gains = std::pow(kPi / kBump, design.axes() / 2.0) * (prior.root * origin_.mean).colwise().sum();
  shifts_ = Eigen::Map<const RowMatrix>(gains.data(), design.outputs, design.latents) / std::sqrt(stiffness);

  Parameters curvature{.noise = 1 + counts.array() / 2, .trend = origin_.trend, .decay = Vector::Ones(design.axes())};
  for (Index i = 0; i < design.outputs; ++i) {
    curvature.trend.col(i) =
        1 + Squares::of(at.squares.gram, i, design.outputs).diagonal().tail(origin_.trend.rows()).array();
  }
  scales_ = scalars_of(curvature, false).cwiseSqrt().cwiseInverse();
  measure_prior_curvature(at);
}

void Coordinates::measure_prior_curvature(const Evaluation& at) {
  constexpr double kStep = 0.01;
  const Vector base = gradient(Vector::Zero(size()), origin_, at);
  const Index first = origin_.noise.size();
  for (Index k = first; k <= first + origin_.decay.size(); ++k) {
    const Index place = size() - scales_.size() + k;
    const Vector x = -kStep * Vector::Unit(size(), place);
    const Parameters moved = parameters(x);
    const double curvature = (gradient(x, moved, energy_.evaluate(moved))[place] - base[place]) / kStep;
    scales_[k] = 1 / std::sqrt(std::max({1.0, std::abs(curvature), std::abs(base[place])}));
  }
}

Index Coordinates::shifts_begin() const { return origin_.mean.size() + convolutions_.cols() * shifts_.cols(); }

Index Coordinates::triangle_begin(Index pair) const {
  const Index taps = origin_.mean.rows();
  return shifts_begin() + shifts_.cols() + pair * taps * (taps + 1) / 2;
}

Parameters Coordinates::parameters(const Vector& x) const {
  const Index taps = origin_.mean.rows(), latents = shifts_.cols(), outputs = shifts_.rows();
  const Eigen::Map<const Matrix> mixing(x.data() + origin_.mean.size(), taps * latents, latents);
  Parameters held = origin_;
  for (Index pair = pairs_.begin; pair < pairs_.end; ++pair) {  // Sites reads only this rank's filters
    if (pair % latents == 0) {
      Vector move = x.segment(pair * taps, taps * latents);
      solve_lower_transposed(sites_.precision_factor(pair / latents), move);
      held.mean.middleCols(pair, latents) += Eigen::Map<const Matrix>(move.data(), taps, latents) +
                                             convolutions_.middleRows(pair / latents * taps, taps) * mixing;
    }
    Matrix change = Matrix::Zero(taps, taps);
    for (Index j = 0, k = triangle_begin(pair); j < taps; k += taps - j, ++j) {
      change.col(j).tail(taps - j) = x.segment(k, taps - j);
      change(j, j) = std::exp(kDiagonalUnit * x[k]);
    }
    held.root(pair) = origin_.root(pair) * change;
  }
  const Vector scalars = scalars_ + scales_.cwiseProduct(x.tail(scales_.size()));
  held.noise = scalars.head(outputs).array().exp();
  held.amplitude = std::exp(scalars[outputs]);
  held.decay = scalars.segment(outputs + 1, held.decay.size()).array().exp();
  Eigen::Map<Vector>(held.trend.data(), held.trend.size()) = scalars.tail(held.trend.size());
  if (energy_.basis().constant) held.trend.row(0) += (shifts_ * x.segment(shifts_begin(), latents)).transpose();
  return sites_.carry(held);
}

Vector Coordinates::gradient(const Vector& x, const Parameters& parameters, const Evaluation& at) const {
  const Index taps = origin_.mean.rows(), latents = shifts_.cols();
  const Parameters by = sites_.pull_back(parameters, energy_.gradient(parameters, at));
  Vector result = Vector::Zero(size());
  Eigen::Map<Matrix> by_mixing(result.data() + origin_.mean.size(), taps * latents, latents);
  for (Index pair = pairs_.begin; pair < pairs_.end; ++pair) {
    if (pair % latents == 0) {
      auto by_move = result.segment(pair * taps, taps * latents);
      by_move = Eigen::Map<const Vector>(by.mean.col(pair).data(), taps * latents);
      solve_lower(sites_.precision_factor(pair / latents), by_move);
      by_mixing +=
          convolutions_.middleRows(pair / latents * taps, taps).transpose() * by.mean.middleCols(pair, latents);
    }
    const Matrix by_change = origin_.root(pair).transpose() * by.root(pair);
    for (Index j = 0, k = triangle_begin(pair); j < taps; k += taps - j, ++j) {
      result.segment(k, taps - j) = by_change.col(j).tail(taps - j);
      result[k] *= kDiagonalUnit * std::exp(kDiagonalUnit * x[k]);
    }
  }
  energy_.comm().sum_in_place(elements(result));
  if (energy_.basis().constant)
    result.segment(shifts_begin(), latents) = shifts_.transpose() * by.trend.row(0).transpose();
  result.tail(scales_.size()) = scales_.cwiseProduct(scalars_of(by, false));
  return result;
}

void Coordinates::set_bounds(QuasiNewtonOptions& options) const {
  const Design& design = energy_.design();
  Parameters least = origin_, most = origin_;
  least.noise.setConstant(kSmallestNoise);
  most.noise.setConstant(1e4);
  least.amplitude = 1e-5;
  most.amplitude = 1e2;
  for (int a = 0; a < design.axes(); ++a) {
    least.decay[a] = decay_bounds(design.half_width[a]).least;
    most.decay[a] = decay_bounds(design.half_width[a]).most;
  }
  least.trend.setConstant(-HUGE_VAL);
  most.trend.setConstant(HUGE_VAL);
  options.lower = Vector::Constant(size(), -HUGE_VAL);
  options.upper = Vector::Constant(size(), HUGE_VAL);
  options.lower.tail(scales_.size()) = (scalars_of(least, true) - scalars_).cwiseQuotient(scales_).cwiseMin(0);
  options.upper.tail(scales_.size()) = (scalars_of(most, true) - scalars_).cwiseQuotient(scales_).cwiseMax(0);
}

}  // namespace ggpcm::mean_field
