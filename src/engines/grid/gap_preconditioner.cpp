#include "engines/grid/gap_preconditioner.hpp"

#include "engines/grid/box_field.hpp"
#include "ggpcm/linalg/factor.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm::grid {
namespace {

// Spline j of a level is this mixture of splines 2 j, 2 j + 1, ... of the level before.
constexpr Index kChildren = 4;
constexpr std::array<double, kChildren> kRefinement = {0.25, 0.75, 0.75, 0.25};
constexpr double kSidelobe = 1e-7;  // of a spline's peak power: there the diagonal of Q stands for Q

/// energy += sum over lanes of weight Re(blocks), in the lower triangle.
void add_energy(const Blocks& blocks, const Lane& weight, const Lane& of_half, Matrix& columns, Matrix& energy) {
  for (Index i = 0; i < std::ssize(blocks.diagonal); ++i) energy(i, i) += (weight * blocks.diagonal[i]).sum();
  if (of_half.sum() == 0 || blocks.half.columns() == 0) return;
  const Lane root = (weight * of_half).sqrt();
  columns.resize(blocks.half.columns() * 2 * kLanes, energy.rows());
  for (Index i = 0; i < energy.rows(); ++i) {
    for (Index j = 0; j < blocks.half.columns(); ++j) {
      columns.col(i).segment<kLanes>(j * 2 * kLanes) = root * blocks.half(i, j).re;
      columns.col(i).segment<kLanes>((j * 2 + 1) * kLanes) = root * blocks.half(i, j).im;
    }
  }
  energy.selfadjointView<Eigen::Lower>().rankUpdate(columns.transpose(), blocks.sign());
}

}  // namespace

SplineLevels::SplineLevels(const TorusMatrix& precision) : torus_(precision.torus()) {
  const PhaseTimer timer(torus_.comm().counters(), "grid.precondition_setup");
  const int outputs = torus_.outputs(), dimensions = torus_.box().dimensions();
  levels_.push_back({torus_.shape(), dimensions - 1, Matrix::Zero(outputs, outputs)});
  while (std::ranges::max(levels_.back().shape) >= kChildren) {
    Level level = levels_.back();
    do level.halved = (level.halved + 1) % dimensions;
    while (level.shape[level.halved] < kChildren);
    level.shape[level.halved] = level.shape[level.halved] / 2 - 1;
    levels_.push_back(std::move(level));
  }
  Matrix columns;
  for (std::size_t b = 0; b < torus_.batches().size(); ++b) {
    const Frequencies& batch = torus_.batches()[b];
    const Blocks& blocks = precision.blocks()[b];
    std::array<Lane, kMaxAxes> cycles = batch.cycles;
    Lane power = Lane::Ones();
    double peak = 1;
    for (Level& level : levels_) {
      if (&level != levels_.data()) {
        power = (power * phasor(cycles[level.halved] / 2).re.cube().square()).max(1e-100);
        cycles[level.halved] *= 2;
        peak *= 4;
      }
      add_energy(blocks, peak / torus_.cells() * batch.multiplicity * power,
                 (power > (blocks.diagonal.empty() ? 0 : kSidelobe)).cast<double>(), columns, level.energy);
    }
  }
  for (Level& level : levels_) torus_.comm().sum_in_place(elements(level.energy));
}

GapPreconditioner::GapPreconditioner(const SplineLevels& levels, const Vector& missing) : levels_(levels) {
  const PhaseTimer timer(levels.torus().comm().counters(), "grid.precondition_setup");
  const GridTransform& transform = levels.torus().transform();
  const Communicator& comm = transform.comm();
  const Index outputs = transform.components();
  Stage& finest = stages_.emplace_back(Stage{missing.size()});
  for (Index cell = transform.cells().begin; cell < transform.cells().end; ++cell) {
    finest.places.push_back(transform.offset(cell));
  }
  add_patterns(0, missing, finest);
  Vector finer = missing;
  for (int level = 1; level < levels.size(); ++level) {
    const Range own = comm.share(cell_count(levels[level].shape));
    std::vector<Index> cells(own.size());
    std::iota(cells.begin(), cells.end(), own.begin);
    Matrix children(outputs, kChildren * own.size());
    route_to_children(level, cells).read(finer.data(), children.data());
    Stage stage{outputs * own.size()};
    finer.resize(stage.size);
    cells.clear();
    for (Index c = 0; c < own.size(); ++c) {
      finer.segment(c * outputs, outputs) = children.middleCols<kChildren>(c * kChildren).rowwise().minCoeff();
      if (finer.segment(c * outputs, outputs).sum() == 0) continue;
      cells.push_back(own.begin + c);
      stage.places.push_back(c * outputs);
    }
    if (!comm.any(!cells.empty())) break;
    stage.children = route_to_children(level, cells);
    add_patterns(level, finer, stage);
    stages_.push_back(std::move(stage));
  }
}

Route GapPreconditioner::route_to_children(int level, const std::vector<Index>& cells) const {
  const GridTransform& transform = levels_.torus().transform();
  const GridShape& finer = levels_[level - 1].shape;
  const auto child = [&](Index item) {
    Cell cell = cell_at(cells[item / kChildren], levels_[level].shape);
    cell[levels_[level].halved] = 2 * cell[levels_[level].halved] + item % kChildren;
    return cell_number(cell, finer);
  };
  const Index items = kChildren * std::ssize(cells), count = cell_count(finer);
  if (level == 1) return Route::to_cells(transform, items, child);
  const Communicator& comm = transform.comm();
  return {comm, items, transform.components(),
          [&](Index item) {
            return Route::Address{row_owner(comm, count, child(item)), child(item)};
          },
          [&](Index cell) { return (cell - comm.share(count).begin) * transform.components(); }};
}

void GapPreconditioner::add_patterns(int level, const Vector& missing, Stage& stage) const {
  const Matrix& energy = levels_[level].energy;
  std::vector<int> outputs;
  std::map<std::vector<int>, std::size_t> numbers;
  for (const Index place : stage.places) {
    outputs.clear();
    for (int i = 0; i < energy.rows(); ++i) {
      if (missing[place + i] != 0) outputs.push_back(i);
    }
    if (outputs.empty()) continue;
    const auto [entry, is_new] = numbers.try_emplace(outputs, stage.patterns.size());
    if (is_new) stage.patterns.emplace_back(outputs, Pattern{});
    stage.patterns[entry->second].second.places.push_back(place);
  }
  for (auto& [own, pattern] : stage.patterns) {
    Matrix factor = energy(own, own);
    if (!ggpcm::cholesky_in_place(factor)) factor = energy.diagonal()(own).cwiseAbs().cwiseSqrt().asDiagonal();
    pattern.root.setIdentity(factor.rows(), factor.rows());
    solve_lower_transposed(factor, pattern.root);
  }
}

Vector GapPreconditioner::solve(const Stage& stage, const Vector& residual, Sides sides) {
  Vector result = Vector::Zero(stage.size);
  std::vector<double> first, second;
  for (const auto& [outputs, pattern] : stage.patterns) {
    const Index rows = std::ssize(outputs), columns = std::ssize(pattern.places);
    first.resize(std::max<std::size_t>(first.size(), rows * columns));
    second.resize(first.size());
    double *in = first.data(), *out = second.data();
    for (Index c = 0; c < columns; ++c) {
      for (Index k = 0; k < rows; ++k) in[c * rows + k] = residual[pattern.places[c] + outputs[k]];
    }
    for (const Op op : {Op::transposed, Op::plain}) {
      if (sides == (op == Op::plain ? Sides::root_transposed : Sides::root)) continue;
      const Eigen::Map<const Matrix> from(in, rows, columns);
      Eigen::Map<Matrix> to(out, rows, columns);
      op == Op::plain ? to.noalias() = pattern.root * from : to.noalias() = pattern.root.transpose() * from;
      std::swap(in, out);
    }
    for (Index c = 0; c < columns; ++c) {
      for (Index k = 0; k < rows; ++k) result[pattern.places[c] + outputs[k]] = in[c * rows + k];
    }
  }
  return result;
}

Vector GapPreconditioner::correction(std::size_t level, const Vector& residual) {
  Vector result = solve(stages_[level], residual, Sides::both);
  if (level + 1 == stages_.size()) return result;
  Stage& coarse = stages_[level + 1];
  const Index outputs = levels_.torus().outputs();
  Matrix children(outputs, kChildren * std::ssize(coarse.places));
  coarse.children->read(residual.data(), children.data());
  Vector restricted = Vector::Zero(coarse.size);
  for (Index k = 0; k < children.cols(); ++k) {
    restricted.segment(coarse.places[k / kChildren], outputs) += kRefinement[k % kChildren] * children.col(k);
  }
  const Vector amounts = correction(level + 1, restricted);
  for (Index k = 0; k < children.cols(); ++k) {
    children.col(k) = kRefinement[k % kChildren] * amounts.segment(coarse.places[k / kChildren], outputs);
  }
  coarse.children->add(children.data(), result.data());
  return result;
}

void GapPreconditioner::apply(Vector& field) {
  const PhaseTimer timer(levels_.torus().comm().counters(), "grid.precondition");
  field = correction(0, field);
}

Vector GapPreconditioner::cell_variances() const {
  Vector field = Vector::Zero(stages_[0].size);
  for (const auto& [outputs, pattern] : stages_[0].patterns) {
    const Vector variances = pattern.root.rowwise().squaredNorm();
    for (const Index place : pattern.places) {
      for (Index k = 0; k < variances.size(); ++k) field[place + outputs[k]] = variances[k];
    }
  }
  return field;
}

double GapPreconditioner::root_log_determinant() const {
  double sum = 0;
  for (const auto& [outputs, pattern] : stages_[0].patterns) {
    sum += 2 * static_cast<double>(pattern.places.size()) * pattern.root.diagonal().array().log().sum();
  }
  return sum;
}

}  // namespace ggpcm::grid
