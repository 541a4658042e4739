// The dense engine's likelihood and gradient, with the default kernel at scattered points, against ScaLAPACK's bare
// factorisation and inverse of a matrix of the same order.
#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "ggpcm/engines/dense.hpp"
#include "ggpcm/kernels/kernel.hpp"
#include "ggpcm/linalg/distributed_matrix.hpp"
#include "ggpcm/parallel/profile.hpp"
#include "harness.hpp"
#include "linalg/scalapack.hpp"
#include "simulated.hpp"

namespace ggpcm {
namespace {

double bare_seconds(const Communicator& comm, int order) {
  const ProcessGrid grid(comm, DenseSettings{}.tile);
  DistributedMatrix matrix(grid, order, order);
  matrix.local().setConstant(0.5);
  matrix.add_to_diagonal(Vector::Ones(order));
  const std::array descriptor = matrix.descriptor();
  const int first = 1;
  int info = 0;
  comm.barrier();
  const PhaseTimer timer("bare");
  pdpotrf_("L", &order, matrix.local().data(), &first, &first, descriptor.data(), &info);
  pdpotri_("L", &order, matrix.local().data(), &first, &first, descriptor.data(), &info);
  return comm.max(timer.seconds());
}

double engine_seconds(const Communicator& comm, const Observations& data, Detail detail) {
  Log log;
  const Layout layout = measure_layout(comm, data);
  const auto kernel = make_kernel({}, layout);
  const auto engine = make_dense_engine(comm, log, data, layout);
  reset_counters();
  comm.barrier();
  const PhaseTimer timer("engine");
  const Vector parameters = kernel->start() + 0.1 * Random(3).normals(kernel->size());
  (void)engine->evaluate_one({kernel->at(parameters, detail), Vector::Constant(data.outputs, 0.1), {}});
  return comm.max(timer.seconds());
}

int run(const Communicator& comm, int argc, char** argv) {
  int values = 5000, outputs = 1;
  std::vector<int> axes_to_try = {1, 2, 3};
  bool centre = false;
  CLI::App app("The dense engine's rate against pdpotrf and pdpotri, and its memory");
  app.add_option("--values", values)->check(CLI::Range(10, 200'000));
  app.add_option("--outputs", outputs)->check(CLI::Range(1, 64));
  app.add_option("--axes", axes_to_try)->delimiter(',')->check(CLI::Range(1, kMaxAxes));
  app.add_flag("--centre", centre, "Leave out the kernel's filters");
  CLI11_PARSE(app, argc, argv);

  const double idle_bytes = peak_memory_bytes(), bare = bare_seconds(comm, values);
  std::string report = fmt::format("{} values, {} ranks: pdpotrf + pdpotri {:.2f} s, {:.1f} GFLOP/s\n", values,
                                   comm.size(), bare, std::pow(values, 3) / bare / 1e9);
  for (const int axes : axes_to_try) {
    const double seconds =
        engine_seconds(comm, simulated_values(comm, values, axes, outputs), centre ? Detail::centre : Detail::full);
    report += fmt::format("{} axes: {:.2f} s, {:.0f}% of the bare rate (kernel {:.2f} s, gradient {:.2f} s)\n", axes,
                          seconds, 100 * bare / seconds, comm.max(counter("seconds.dense.kernel")),
                          comm.max(counter("seconds.dense.gradient")));
  }
  report += fmt::format("peak memory above idle, on the fullest rank: {:.0f} MB, estimated {:.0f} MB\n",
                        comm.max(peak_memory_bytes() - idle_bytes) / 1e6,
                        dense_bytes_per_rank({.outputs = outputs, .values = values}, comm.size()) / 1e6);
  if (comm.is_root()) fmt::print("{}", report);
  return 0;
}

}  // namespace
}  // namespace ggpcm

int main(int argc, char** argv) { return ggpcm::benchmark_main(argc, argv, ggpcm::run); }
