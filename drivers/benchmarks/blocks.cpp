// A full pass of the blocks engine, with gradient and the default kernel, against its LAPACK calls alone.
#include "ggpcm/engines/blocks.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "ggpcm/kernels/kernel.hpp"
#include "ggpcm/linalg/factor.hpp"
#include "ggpcm/parallel/profile.hpp"
#include "harness.hpp"
#include "simulated.hpp"

namespace ggpcm {
namespace {

struct Problem {
  Index values = 100'000;
  int axes = 2;
  bool centre = false, lattice = false;
};

double pass_seconds(const Communicator& comm, const Problem& problem) {
  const Observations data = simulated_values(comm, problem.values, problem.axes, 1, problem.lattice);
  Log log;
  const Layout layout = measure_layout(comm, data);
  const auto kernel = make_kernel({}, layout);
  const auto engine = make_blocks_engine(comm, log, data, layout);
  const Process process{kernel->at(kernel->start() + 0.1 * Random(3).normals(kernel->size()),
                                   problem.centre ? Detail::centre : Detail::full),
                        Vector::Constant(1, 0.1),
                        {}};
  return seconds_of(comm, 3, [&] {  // the first also finds the neighbours
    reset_counters();
    std::ignore = engine->evaluate_one(process);
  });
}

/// The factorisation, solves and update of as many blocks, of the last pass's mean order.
double lapack_seconds() {
  const Index blocks = std::lround(counter("blocks.blocks"));
  const Index n = std::lround(counter("blocks.orders") / counter("blocks.blocks"));
  const Index b = std::lround(counter("blocks.values") / counter("blocks.blocks"));
  const Matrix covariance = Matrix::Constant(n, n, 0.5) + Matrix::Identity(n, n);
  Matrix factor(n, n), columns(n, b + 1), weights = covariance;
  Vector z(n);
  const PhaseTimer timer("lapack");
  for (Index block = 0; block < blocks; ++block) {
    factor.triangularView<Eigen::Lower>() = covariance;
    z.setOnes();
    columns.setOnes();
    static_cast<void>(cholesky_in_place(factor));
    solve_lower(factor, z);
    solve_lower_transposed(factor, columns);
    add_outer_product(-0.5, columns, 1, weights);
  }
  return timer.seconds();
}

int run(const Communicator& comm, int argc, char** argv) {
  Problem problem;
  CLI::App app("A full pass of the blocks engine");
  app.add_option("--values", problem.values)->check(CLI::PositiveNumber);
  app.add_option("--axes", problem.axes)->check(CLI::Range(1, kMaxAxes));
  app.add_flag("--centre", problem.centre, "Leave out the kernel's filters");
  app.add_flag("--lattice", problem.lattice, "Put the points on a grid");
  CLI11_PARSE(app, argc, argv);

  const double seconds = pass_seconds(comm, problem), lapack = comm.max(lapack_seconds());
  if (comm.is_root()) fmt::print("{:.3f} s, {:.2f} times its LAPACK calls\n", seconds, seconds / lapack);
  return 0;
}

}  // namespace
}  // namespace ggpcm

int main(int argc, char** argv) { return ggpcm::benchmark_main(argc, argv, ggpcm::run); }
