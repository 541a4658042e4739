#include "engines/dense/solver.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ggpcm/parallel/profile.hpp"

namespace ggpcm::dense {
namespace {

int team_of(const Communicator& comm, int teams) { return comm.rank() * teams / comm.size(); }

}  // namespace

Solver::Solver(const Communicator& comm, Log& log, const Observations& data, Layout layout,
               const DenseSettings& settings)
    : comm_(comm), log_(log), layout_(std::move(layout)), settings_(settings), designs_(comm, data) {}

Gram Solver::gram_with(RowMatrix& points) const { return {layout_, layout_.on_lattice() && layout_.snap(points)}; }

const ProcessGrid& Solver::team(int teams) {
  auto& grid = teams_[teams];
  if (!grid) grid = std::make_unique<ProcessGrid>(comm_.split(team_of(comm_, teams)), settings_.tile);
  return *grid;
}

Share Solver::share_out(const std::vector<Task>& tasks, Index team_values) {
  const auto order = [&](Index task) { return designs_[tasks[task].design].size(); };
  std::vector<Index> largest_first(tasks.size());
  std::iota(largest_first.begin(), largest_first.end(), 0);
  std::ranges::stable_sort(largest_first, std::greater(), order);

  int teams = comm_.size();
  if (!tasks.empty() && order(largest_first.front()) >= settings_.least_shared) {
    const auto largest = static_cast<double>(order(largest_first.front()));
    double shares = 0;  // the work, in units of the largest task
    for (const Index task : largest_first) shares += std::pow(order(task) / largest, 3);
    const double least_ranks = std::ceil(std::pow(largest / static_cast<double>(team_values), 2));
    teams = static_cast<int>(std::max(1.0, std::min(std::round(shares), comm_.size() / least_ranks)));
  }

  std::vector<double> load(teams);
  std::vector<int> team_of_task(tasks.size());
  for (const Index task : largest_first) {
    const auto idlest = std::ranges::min_element(load);
    *idlest += std::pow(static_cast<double>(order(task)), 3);
    team_of_task[task] = static_cast<int>(idlest - load.begin());
  }
  Share share{&team(teams), {}};
  for (Index task = 0; task < std::ssize(tasks); ++task) {
    if (team_of_task[task] == team_of(comm_, teams)) share.tasks.push_back(tasks[task]);
  }
  return share;
}

void Solver::run_teams(const std::function<void()>& work, Interruption* interruption) {
  largest_jitter_ = 0;
  std::exception_ptr failure;
  try {
    work();
  } catch (const NumericalError&) {  // it reaches a whole team at once
    failure = std::current_exception();
  }
  if (interruption != nullptr) interruption->finish();
  comm_.together([&] {
    if (failure) std::rethrow_exception(failure);
  });
  if (const double jitter = comm_.max(largest_jitter_); jitter > 0) {
    log_.warn(fmt::format("a covariance matrix was not positive definite, so {:g} of its diagonal was added", jitter));
  }
}

Solution Solver::solve(const ProcessGrid& grid, Gram& gram, const Process& process, const Design& design,
                       const Pause& pause) {
  for (const double jitter : kJitters) {
    DistributedMatrix factor = lower_covariance(gram, grid, design.sites, layout_.axes, pause);
    for (Index i = 0; i < design.size(); ++i) {
      if (double* entry = factor.find(i, i)) {
        *entry = (*entry + process.noise_variance[design.sites[i].output] + design.known_noise[i]) * (1 + jitter);
      }
    }
    const PhaseTimer timer(comm_.counters(), "dense.factorise");
    comm_.counters().add("dense.flops", std::pow(static_cast<double>(design.size()), 3) / 3 / grid.comm().size());
    if (!cholesky_in_place(factor, pause)) continue;
    largest_jitter_ = std::max(largest_jitter_, jitter);
    const Matrix residuals = designs_.residuals(design, process.trend);
    DistributedMatrix solved = DistributedMatrix::from_replicated(grid, residuals);
    solve_lower(factor, solved);
    solve_lower_transposed(factor, solved);
    Matrix weights = solved.to_replicated();
    const double misfit = residuals.cwiseProduct(weights).sum();
    return {std::move(factor), std::move(weights), misfit, jitter};
  }
  throw NumericalError(fmt::format("a covariance matrix is not positive definite, even with {:g} of its diagonal added",
                                   kJitters.back()));
}

}  // namespace ggpcm::dense
