#include "ggpcm/engines/circulant.hpp"

#include <numeric>
#include <optional>

#include "engines/grid/block_spectrum.hpp"

namespace ggpcm {

struct BlockCirculant::State {
  State(const Communicator& comm, const GridShape& shape, int outputs)
      : transform(comm, shape, outputs), blocks(transform) {}

  void invert() {
    if (inverse) return;
    const int outputs = transform.components();
    grid::BlockSpectrum inverted(transform);
    grid::LaneMatrix factor(outputs, outputs);
    double sum = 0;
    transform.comm().together([&] {
      for (Index first = 0; first < transform.frequencies(); first += grid::kLanes) {
        blocks.get(first, factor);
        if (!cholesky_in_place(factor)) throw NumericalError("a block-circulant matrix is not positive definite");
        grid::LaneMatrix solved(outputs, outputs);
        for (int i = 0; i < outputs; ++i) {
          solved(i, i).re = 1;
          for (Index f = first; f < std::min(first + grid::kLanes, transform.frequencies()); ++f) {
            sum += 2 * transform.multiplicity(f) * std::log(factor(i, i).re[f - first]);
          }
        }
        solve_lower(factor, solved);
        solve_lower_adjoint(factor, solved);
        inverted.set(first, solved);
      }
    });
    log_determinant = transform.comm().sum(sum);
    inverse = std::move(inverted);
  }

  [[nodiscard]] Matrix apply(const grid::BlockSpectrum& matrix, Matrix v) const {
    const int outputs = transform.components();
    const Range cells = transform.cells();
    if (transform.comm().any(v.rows() != cells.size() * outputs)) {
      throw InputError("a vector needs one row for each output in each of this rank's cells");
    }
    Vector field = transform.make_field();
    for (Index j = 0; j < v.cols(); ++j) {
      const auto in_field = [&](Index cell) { return field.segment(transform.offset(cell), outputs); };
      const auto in_column = [&](Index cell) { return v.col(j).segment((cell - cells.begin) * outputs, outputs); };
      for (Index cell = cells.begin; cell < cells.end; ++cell) in_field(cell) = in_column(cell);
      matrix.apply(field);
      for (Index cell = cells.begin; cell < cells.end; ++cell) in_column(cell) = in_field(cell);
    }
    return v;
  }

  GridTransform transform;
  grid::BlockSpectrum blocks;
  std::optional<grid::BlockSpectrum> inverse;
  double log_determinant = 0;
};

BlockCirculant::BlockCirculant(const Communicator& comm, const GridShape& shape, const Vector& step,
                               const Covariance& covariance, const Vector& noise_variance) {
  const int axes = covariance.axes(), outputs = covariance.outputs();
  if (std::ssize(shape) != axes || step.size() != axes || noise_variance.size() != outputs) {
    throw InputError("a block-circulant matrix needs a size and a step for each axis, and a noise for each output");
  }
  if (std::ranges::min(shape) < 1 || !(step.array().abs() > 0).all()) {
    throw InputError("a block-circulant matrix needs positive sizes, and steps that are not zero");
  }
  grid::Lattice lattice{shape, GridShape(axes), std::vector<int>(axes), step, Vector::Zero(axes)};
  std::iota(lattice.axis.begin(), lattice.axis.end(), 0);
  state_ = std::make_unique<State>(comm, shape, outputs);
  state_->blocks.load_symmetric(covariance.terms(), lattice);
  for (Index f = 0; f < state_->transform.frequencies(); ++f) {
    for (int i = 0; i < outputs; ++i) state_->blocks.at(f, i, i) += noise_variance[i];
  }
}

BlockCirculant::BlockCirculant(BlockCirculant&&) noexcept = default;
BlockCirculant::~BlockCirculant() = default;

Range BlockCirculant::cells() const { return state_->transform.cells(); }

Matrix BlockCirculant::multiply(const Matrix& v) const { return state_->apply(state_->blocks, v); }

double BlockCirculant::log_determinant() {
  state_->invert();
  return state_->log_determinant;
}

Matrix BlockCirculant::solve(const Matrix& v) {
  state_->invert();
  return state_->apply(*state_->inverse, v);
}

Matrix BlockCirculant::inverse_product(const Matrix& u, const Matrix& v) {
  if (state_->transform.comm().any(u.rows() != v.rows())) throw InputError("U and V need the same number of rows");
  Matrix product = u.transpose().lazyProduct(solve(v));
  state_->transform.comm().sum_in_place(elements(product));
  return product;
}

}  // namespace ggpcm
