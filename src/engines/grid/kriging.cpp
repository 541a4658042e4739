#include "engines/grid/kriging.hpp"

#include <fmt/core.h>

#include <utility>

#include "ggpcm/linalg/factor.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm::grid {
namespace {

GridShape farthest_reach(const Lattice& lattice, const std::vector<Process>& processes) {
  Terms terms;
  for (const Process& process : processes) {
    terms.insert(terms.end(), process.covariance.terms().begin(), process.covariance.terms().end());
  }
  return lattice.reach(terms);
}

}  // namespace

Kriging::Kriging(const Communicator& comm, Log& log, const Layout& layout, const Lattice& lattice, const GridData& data,
                 const std::vector<Process>& processes, const GridSettings& settings)
    : comm_(comm),
      log_(log),
      lattice_(lattice),
      data_(data),
      processes_(processes),
      settings_(settings),
      embedding_(comm, lattice, layout.outputs, farthest_reach(lattice, processes)),
      stencils_(layout, lattice, processes.front()) {}

MeanFunction Kriging::solve(int process, int replicate, const Vector& residuals) {
  const std::span values = data_.of_replicate(replicate);
  const Covariance& covariance = processes_[process].covariance;
  if (std::exchange(loaded_, process) != process) embedding_.load(covariance);
  if (!systems_.contains(replicate)) {
    systems_.emplace(replicate, System{embedding_.route_from(values), Preconditioner(comm_, stencils_, values)});
  }
  System& system = systems_.at(replicate);
  const Matrix at_zero = covariance.at_zero();
  Vector noise(values.size()), variance(values.size());
  for (Index i = 0; i < noise.size(); ++i) {
    noise[i] = processes_[process].noise_variance[values[i].output] + values[i].known_noise;
    variance[i] = at_zero(values[i].output, values[i].output) + noise[i];
  }
  const Vector alpha = solve_with_jitter(system, noise, variance, residuals);
  BoxField weights(comm_, lattice_.shape, covariance.outputs());
  const Index first = weights.first_cell();
  for (Index i = 0; i < alpha.size(); ++i) weights.values()(values[i].cell - first, values[i].output) += alpha[i];
  return {comm_, lattice_, covariance, std::move(weights), embedding_.spread(system.route, alpha)};
}

Vector Kriging::solve_with_jitter(System& system, const Vector& noise, const Vector& variance,
                                  const Vector& residuals) {
  for (const double jitter : kJitters) {
    std::optional<Vector> solution = conjugate_gradients(system, noise + jitter * variance, residuals);
    if (!solution) continue;
    if (jitter > 0) {
      log_.warn(
          fmt::format("a covariance matrix was not positive definite, so {:g} of its diagonal was added", jitter));
    }
    return std::move(*solution);
  }
  throw NumericalError(fmt::format("a covariance matrix is not positive definite, even with {:g} of its diagonal added",
                                   kJitters.back()));
}

std::optional<Vector> Kriging::conjugate_gradients(System& system, const Vector& noise, Vector residual) {
  Vector solution = Vector::Zero(residual.size()), direction = system.preconditioner.apply(residual);
  const double start = comm_.sum(residual.dot(direction)), goal = start * settings_.tolerance * settings_.tolerance;
  double energy = start;
  for (int iteration = 0; !(energy <= goal); ++iteration) {
    if (iteration == settings_.most_iterations) {
      log_.warn(
          fmt::format("conjugate gradients did not converge in {} iterations: the relative residual is {:.0e}, so "
                      "the predictive means are inexact; the blocks engine needs no such solve",
                      iteration, std::sqrt(energy / start)));
      break;
    }
    comm_.counters().add("grid.iterations", 1);
    const Vector product = embedding_.multiply(system.route, direction) + noise.cwiseProduct(direction);
    const double curvature = comm_.sum(direction.dot(product));
    if (!(curvature > 0)) return std::nullopt;
    solution += energy / curvature * direction;
    residual -= energy / curvature * product;
    const Vector preconditioned = system.preconditioner.apply(residual);
    const double previous = std::exchange(energy, comm_.sum(residual.dot(preconditioned)));
    direction = preconditioned + energy / previous * direction;
  }
  return solution;
}

}  // namespace ggpcm::grid
