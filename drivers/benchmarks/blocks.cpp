// A full pass of the blocks engine, with gradient and the default kernel, against LAPACK's time for its
// factorisations, solves and updates alone, and their flops against the rate of dgemm.
#include "ggpcm/engines/blocks.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <ctime>

#include "ggpcm/kernels/kernel.hpp"
#include "ggpcm/linalg/factor.hpp"
#include "ggpcm/parallel/profile.hpp"
#include "harness.hpp"
#include "simulated.hpp"

namespace ggpcm {
namespace {

struct Problem {
  Index values = 100'000;
  Index scores = 0;
  int axes = 2, outputs = 1;
  double missing = 0;
  bool centre = false, lattice = false;
};

/// The busiest rank's processor time, in the fastest of three runs.
double processor_seconds(const Communicator& comm, const std::function<void()>& work) {
  double best = HUGE_VAL;
  for (int run = 0; run < 3; ++run) {
    const std::clock_t start = std::clock();
    work();
    best = std::min(best, comm.max(static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC));
  }
  return best;
}

double pass_seconds(const Communicator& comm, const Problem& problem, double& estimate) {
  Observations data = simulated_values(comm, problem.values, problem.axes, problem.outputs, problem.lattice);
  std::vector<Index> kept;
  for (Index i = 0, first = comm.share(problem.values).begin; i < data.size(); ++i) {
    if (Random(4).uniform(first + i) >= problem.missing) kept.push_back(i);
  }
  data.records = data.records(kept, Eigen::all).eval();
  Log log;
  const Layout layout = measure_layout(comm, data);
  const auto kernel = make_kernel({}, layout);
  const auto engine = make_blocks_engine(comm, log, data, layout);
  const Process process{kernel->at(kernel->start() + 0.1 * Random(3).normals(kernel->size()),
                                   problem.centre ? Detail::centre : Detail::full),
                        Vector::Constant(problem.outputs, 0.1),
                        {}};
  estimate = blocks_bytes_per_rank(layout, comm.size());
  return processor_seconds(comm, [&] {  // the first also finds the neighbours
    reset_counters();
    std::ignore = engine->evaluate_one(
        process, {.gradient = problem.scores == 0, .scores = problem.scores, .value = problem.scores == 0});
  });
}

/// The factorisation, solves and update of so many blocks of size b in systems of order n, timed on a few.
double lapack_seconds(const Communicator& comm, double blocks, double order, double size) {
  const Index n = std::lround(order), b = std::lround(size), timed = 1 + (Index{1} << 29) / (n * n * n);
  const Matrix covariance = Matrix::Constant(n, n, 0.5) + Matrix::Identity(n, n);
  Matrix factor(n, n), columns(n, b + 1), weights = covariance;
  Vector z(n);
  const double seconds = processor_seconds(comm, [&] {
    for (Index block = timed; block > 0; --block) {
      factor.triangularView<Eigen::Lower>() = covariance;
      z.setOnes();
      columns.setOnes();
      static_cast<void>(cholesky_in_place(factor));
      solve_lower(factor, z);
      solve_lower_transposed(factor, columns);
      add_outer_product(-0.5, columns, 1, weights);
    }
  });
  return seconds * blocks / static_cast<double>(timed);
}

double dgemm_rate(const Communicator& comm) {
  constexpr Index kOrder = 1000;
  const Matrix a = Random(5).normals(kOrder, kOrder);
  Matrix c(kOrder, kOrder);
  return 2 * std::pow(kOrder, 3) / processor_seconds(comm, [&] { multiply(1, a, Op::plain, a, Op::transposed, 0, c); });
}

int run(const Communicator& comm, int argc, char** argv) {
  Problem problem;
  CLI::App app("A full pass of the blocks engine");
  app.add_option("--values", problem.values)->check(CLI::PositiveNumber);
  app.add_option("--axes", problem.axes)->check(CLI::Range(1, kMaxAxes));
  app.add_option("--outputs", problem.outputs)->check(CLI::PositiveNumber);
  app.add_option("--missing", problem.missing, "The share of values to leave out")->check(CLI::Range(0.0, 0.99));
  app.add_option("--scores", problem.scores, "Time so many rows of scores instead")->check(CLI::PositiveNumber);
  app.add_flag("--centre", problem.centre, "Leave out the kernel's filters");
  app.add_flag("--lattice", problem.lattice, "Put the points on a grid");
  CLI11_PARSE(app, argc, argv);

  double estimate = 0;
  const double seconds = pass_seconds(comm, problem, estimate), blocks = counter("blocks.blocks");
  const double peak = comm.max(peak_memory_bytes());
  if (comm.is_root()) fmt::print("peak memory {:.0f} MB, estimated {:.0f} MB\n", peak / 1e6, estimate / 1e6);
  if (problem.scores > 0) {
    if (comm.is_root()) fmt::print("{:.1f} microseconds a row\n", 1e6 * seconds / static_cast<double>(problem.scores));
    return 0;
  }
  const double n = counter("blocks.orders") / blocks, b = counter("blocks.values") / blocks;
  const double lapack = lapack_seconds(comm, blocks, n, b);
  const double share = blocks * n * n * (n / 3 + 2 * b + 3) / seconds / dgemm_rate(comm);
  if (comm.is_root()) {
    fmt::print("{:.3f} s for blocks of {:.0f} given {:.0f}: {:.2f} times LAPACK's calls, {:.0f}% of dgemm's rate\n",
               seconds, b, n - b, seconds / lapack, 100 * share);
  }
  return 0;
}

}  // namespace
}  // namespace ggpcm

int main(int argc, char** argv) { return ggpcm::benchmark_main(argc, argv, ggpcm::run); }
