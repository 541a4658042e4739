#include "engines/grid/solver.hpp"

#include "engines/interruption.hpp"
#include "ggpcm/engines/engine.hpp"
#include "ggpcm/linalg/factor.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm::grid {
namespace {

constexpr int kWatchedIterations = 4;

Vector inner_products(const Communicator& comm, const Fields& a, const Fields& b) {
  Vector products(a.size());
  for (Index j = 0; j < products.size(); ++j) products[j] = a[j].dot(b[j]);
  comm.sum_in_place(elements(products));
  return products;
}

}  // namespace

Solver::Solver(const Communicator& comm, const Operator& multiply, const Operator& precondition, Fields b,
               const Stopping& stopping)
    : solutions_(b) {
  for (Vector& solution : solutions_) solution.setZero();
  Fields& residuals = b;
  Fields directions = residuals, work;
  precondition(directions);
  Vector energy = inner_products(comm, residuals, directions);
  const Vector rounding = 1e-26 * energy;
  while (std::ssize(steps_) < stopping.most_iterations) {
    Interruption(comm, stopping.interrupted).finish();
    comm.counters().add("grid.iterations", 1);
    multiply(work = directions);
    const Vector curvature = inner_products(comm, directions, work);
    const auto unfinished = energy.array() > rounding.array() && curvature.array() > 0;
    const Vector step = unfinished.select(energy.cwiseQuotient(curvature), 0);
    steps_.push_back(step);
    energies_.push_back(energy);
    for (Index j = 0; j < step.size(); ++j) {
      solutions_[j] += step[j] * directions[j];
      residuals[j] -= step[j] * work[j];
    }
    Vector gain = Vector::Zero(step.size());
    for (Index k = std::max<Index>(0, std::ssize(steps_) - kWatchedIterations); k < std::ssize(steps_); ++k) {
      gain += steps_[k].cwiseProduct(energies_[k]);
    }
    converged_ = gain.maxCoeff() <= stopping.energy;
    if (converged_) break;
    precondition(work = residuals);
    energy = inner_products(comm, residuals, work);
    for (Index j = 0; j < step.size(); ++j) {
      if (step[j] > 0) directions[j] = work[j] + energy[j] / energies_.back()[j] * directions[j];
    }
  }
}

// The coefficients of conjugate gradients are the factors of Lanczos's tridiagonal matrix.
double Solver::quadrature(Index column, const std::function<double(double)>& f) const {
  constexpr Index kMostNodes = 100;
  Index size = 0;
  while (size < std::min(kMostNodes, std::ssize(steps_)) && steps_[size][column] > 0) ++size;
  if (size == 0) return 0;
  Matrix tridiagonal = Matrix::Zero(size, size);
  for (Index k = 0; k < size; ++k) {
    tridiagonal(k, k) += 1 / steps_[k][column];
    if (k + 1 == size) break;
    const double ratio = energies_[k + 1][column] / energies_[k][column];
    tridiagonal(k + 1, k + 1) = ratio / steps_[k][column];
    tridiagonal(k + 1, k) = std::sqrt(ratio) / steps_[k][column];
  }
  const SymmetricEigen eigen = symmetric_eigen(std::move(tridiagonal));
  return energies_[0][column] * eigen.vectors.row(0).cwiseAbs2().dot(eigen.values.cwiseMax(1e-300).unaryExpr(f));
}

}  // namespace ggpcm::grid
