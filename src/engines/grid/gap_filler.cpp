#include "engines/grid/gap_filler.hpp"

#include "engines/grid/cost.hpp"
#include "engines/grid/preconditioner.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm::grid {
namespace {

constexpr int kQuadratureNodes = 8;

/// Calls visit(number on the torus, place in a field) for this rank's entries.
template <class Visit>
void for_each_entry(const GridTransform& transform, Visit visit) {
  const int outputs = transform.components();
  for (Index cell = transform.cells().begin; cell < transform.cells().end; ++cell) {
    const Index place = transform.offset(cell);
    for (int i = 0; i < outputs; ++i) visit(cell * outputs + i, place + i);
  }
}

Vector gaps_of(const Torus& torus, const Segment& segment) {
  Vector missing = torus.transform().make_field();
  for_each_entry(torus.transform(), [&](Index /*number*/, Index place) { missing[place] = 1; });
  const Vector seen = Vector::Constant(std::ssize(segment.values), -1);
  segment.route_to(torus).add(seen.data(), missing.data());
  return missing;
}

}  // namespace

Gaps::Gaps(const TorusMatrix& precision, const SplineLevels& levels, const Segment& segment)
    : precision_(precision), missing_(gaps_of(precision.torus(), segment)), preconditioner_(levels, missing_) {}

void Gaps::multiply(Fields& fields) const {
  precision_.multiply(fields);
  for (Vector& field : fields) field.array() *= missing_.array();
}

bool Gaps::fill(Fields& fields, const Stopping& stopping) {
  for (Vector& field : fields) field.array() *= 1 - missing_.array();
  Fields pulls = fields;
  multiply(pulls);
  Solver solver(
      precision_.torus().comm(), [&](Fields& x) { multiply(x); },
      [&](Fields& residuals) {
        for (Vector& residual : residuals) preconditioner_.apply(residual);
      },
      std::move(pulls), stopping);
  for (std::size_t j = 0; j < fields.size(); ++j) fields[j] -= solver.solutions()[j];
  return solver.converged();
}

// log |Q_mm| = tr log(W^T Q_mm W) - log |W W^T|, and the trace is the mean of a quadratic form in random signs.
double Gaps::log_determinant(std::span<const Random> generators, const Interrupt& interrupted) {
  const Torus& torus = precision_.torus();
  Fields signs;
  for (const Random& generator : generators) {
    Vector& field = signs.emplace_back(missing_);
    const Random own = generator.stream(0);
    for_each_entry(torus.transform(), [&](Index number, Index place) {
      if (field[place] != 0 && own.bits(number) % 2 == 1) field[place] = -1;
    });
  }
  const auto multiply_whitened = [&](Fields& fields) {
    for (Vector& field : fields) preconditioner_.multiply_by_root(field);
    precision_.multiply(fields);
    for (Vector& field : fields) preconditioner_.multiply_by_root_transposed(field);
  };
  const Solver lanczos(torus.comm(), multiply_whitened, [](Fields&) {}, std::move(signs),
                       {0, kQuadratureNodes, interrupted});
  double trace = 0;
  for (Index j = 0; j < std::ssize(generators); ++j)
    trace += lanczos.quadrature(j, [](double x) { return std::log(x); });
  return trace / static_cast<double>(generators.size()) - torus.comm().sum(preconditioner_.root_log_determinant());
}

GapFiller::GapFiller(const Torus& torus, Log& log, const Layout& layout, Process process,
                     std::vector<Random> generators, const Interrupt& interrupted)
    : layout_(layout),
      process_(std::move(process)),
      generators_(std::move(generators)),
      by_precision_(torus.outputs() > kFewOutputs),
      matrix_(torus, log, process_.covariance, process_.noise_variance,
              by_precision_ ? TorusMatrix::Kind::precision : TorusMatrix::Kind::covariance, generators_, interrupted) {
  process_.noise_variance = matrix_.noise();
  if (by_precision_) levels_.emplace(matrix_);
}

GapFiller::Filled GapFiller::fill(const Segment& segment, const Matrix& columns, Range draws,
                                  const Stopping& stopping) {
  const Torus& torus = matrix_.torus();
  Route route = segment.route_to(torus);
  Fields fields(columns.cols(), torus.transform().make_field()), errors;
  for (Index j = 0; j < columns.cols(); ++j) route.add(columns.data() + j * columns.rows(), fields[j].data());
  for (Index k = draws.begin; k < draws.end; ++k) fields.push_back(errors.emplace_back(matrix_.take_draw(k)));
  Filled filled = by_precision_ ? fill_by_precision(segment, fields, draws, stopping)
                                : fill_by_covariance(segment, route, fields, draws.size(), stopping);
  for (Index k = 0; k < draws.size(); ++k) errors[k] -= fields[columns.cols() + k];
  fields.resize(columns.cols());
  filled.means = std::move(fields);
  filled.errors = std::move(errors);
  return filled;
}

GapFiller::Filled GapFiller::fill_by_precision(const Segment& segment, Fields& fields, Range draws,
                                               const Stopping& stopping) {
  Gaps gaps(matrix_, *levels_, segment);
  const bool converged = gaps.fill(fields, stopping);
  const std::span generators = std::span(generators_).subspan(draws.begin, draws.size());
  return {.log_determinant = gaps.log_determinant(generators, stopping.interrupted), .converged = converged};
}

// A whitened draw has the covariance A = W C_oo W^T, so tr log A is the mean of its quadratic form in A^-1 log A.
GapFiller::Filled GapFiller::fill_by_covariance(const Segment& segment, Route& route, Fields& fields, Index draws,
                                                const Stopping& stopping) {
  const Torus& torus = matrix_.torus();
  if (!stencils_ || stencils_->size() > kKeptStencils) stencils_.emplace(layout_, torus.box(), process_);
  Preconditioner preconditioner(torus.comm(), *stencils_, segment.values);
  const auto spread = [&](const Fields& weights) {
    for (std::size_t j = 0; j < fields.size(); ++j) route.add(weights[j].data(), fields[j].setZero().data());
    matrix_.multiply(fields);
  };
  const auto observe = [&](Fields& values) {
    for (std::size_t j = 0; j < fields.size(); ++j) route.read(fields[j].data(), values[j].data());
  };
  Fields values(fields.size(), Vector(segment.values.size()));
  observe(values);
  Solver solver(
      torus.comm(), [&](Fields& x) { spread(x), observe(x); },
      [&](Fields& residuals) {
        for (Vector& residual : residuals) residual = preconditioner.apply(residual);
      },
      std::move(values), stopping);
  spread(solver.solutions());
  double trace = 0;
  for (Index j = std::ssize(fields) - draws; j < std::ssize(fields); ++j) {
    trace += solver.quadrature(j, [](double x) { return std::log(x) / x; }) / static_cast<double>(draws);
  }
  return {.log_determinant = trace - torus.comm().sum(preconditioner.log_determinant()) - matrix_.log_determinant(),
          .converged = solver.converged()};
}

}  // namespace ggpcm::grid
