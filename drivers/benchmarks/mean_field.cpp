// The speed and memory of mean-field inference on one axis.
#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "ggpcm/linalg/random.hpp"
#include "ggpcm/parallel/profile.hpp"
#include "harness.hpp"
#include "inference/mean_field/sweeps.hpp"
#include "inference/mean_field/translation.hpp"

namespace {

using namespace ggpcm;
using namespace ggpcm::mean_field;

constexpr TrendBasis kConstant{true};

/// One output at `points` sorted, irregular times, under a lattice with `cells` steps over them and 33 filter points.
struct Series {
  Series(const Communicator& comm, Index points, Index cells)
      : design{1, 1, Vector::Constant(1, 1 / static_cast<double>(cells)), {16}},
        layout{.values = points, .lower = Vector::Constant(1, -0.5), .upper = Vector::Constant(1, 0.5)} {
    const Range own = comm.share(points);
    const Random random(1);
    data.resize(own.size());
    for (Index n = own.begin; n < own.end; ++n) {
      const double t = (static_cast<double>(n) + random.uniform(n)) / static_cast<double>(points) - 0.5;
      data.set(n - own.begin, &t, 0, 1.3 * std::sin(0.3 * t / design.step[0]) + random.uniform(points + n) - 0.5);
    }
  }
  Design design;
  Layout layout;
  Observations data;
};

/// Of the free energy, its gradient and a sweep: all that either kind of iteration needs.
double iteration_seconds(const Communicator& comm, Index points, Index cells, int runs) {
  const Series series(comm, points, cells);
  const FreeEnergy energy(comm, series.data, Lattice(series.design, series.layout), kConstant, Family::joint);
  Parameters parameters = basis_function_start(energy);
  return seconds_of(comm, runs, [&] {
    const Evaluation at = energy.evaluate(parameters);
    std::ignore = energy.gradient(parameters, at);
    parameters = sweep(energy, parameters, at);
  });
}

template <class... Arguments>
void say(const Communicator& comm, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  if (comm.is_root()) fmt::print("{}\n", fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// Must run first, and from short to long, since the peak memory of a process never falls.
void longer_records(const Communicator& comm, Index longest, Index density) {
  std::ignore = iteration_seconds(comm, 1000, 100, 1);  // the libraries allocate their buffers
  const double baseline = peak_memory_bytes();
  double last_time = 0, last_bytes = 0;
  for (const Index points : {longest / 100, longest / 10, longest}) {
    const double time = iteration_seconds(comm, points, points / density, points == longest ? 2 : 5);
    const double bytes = comm.max(peak_memory_bytes());
    say(comm, "{:>8} points, {} a step: {:.4f} s an iteration, peak {:.1f} MB ({:.1f} MB over the idle process){}",
        points, density, time, bytes / 1e6, (bytes - baseline) / 1e6,
        last_time > 0 ? fmt::format("; time x {:.1f}, peak memory x {:.1f}", time / last_time, bytes / last_bytes)
                      : "");
    last_time = time;
    last_bytes = bytes;
  }
}

void denser_record(const Communicator& comm, Index most) {
  const double sparse = iteration_seconds(comm, most / 100, 2000, 10), dense = iteration_seconds(comm, most, 2000, 10);
  say(comm, "100 times the points in one span: {:.4f} s, then {:.4f} s an iteration; time x {:.2f}", sparse, dense,
      dense / sparse);
}

void spreading_rate(const Communicator& comm, Index points) {
  const Series series(comm, points, points / 10);
  const Lattice lattice(series.design, series.layout);
  const double time = seconds_of(comm, 3, [&] { std::ignore = spread(comm, series.data, lattice, kConstant); });
  say(comm, "spreading, with a constant trend: {:.2g} points a second a core",
      static_cast<double>(points) / time / comm.size());
}

void against_direct(const Communicator& alone, Index points, Index cells) {
  const Series series(alone, points, cells);
  const Lattice lattice(series.design, series.layout);
  const FreeEnergy energy(alone, series.data, lattice, {}, Family::joint);
  const Parameters parameters = basis_function_start(energy);
  const DirectModel model = to_direct(energy, parameters);
  double fast_value = 0, direct_value = 0;
  const double fast = seconds_of(alone, 10, [&] {
    fast_value = FreeEnergy(alone, series.data, lattice, {}, Family::joint).evaluate(parameters).terms.free_energy();
  });
  const double slow = seconds_of(alone, 1, [&] {
    const DirectEvaluator direct(model);
    direct_value = direct.expected_log_likelihood(series.data.records.col(0), series.data.records.col(1),
                                                  Vector::Constant(points, parameters.noise[0])) -
                   direct.kl_filters() - direct.kl_excitations();
  });
  say(alone,
      "{} points, {} steps: fast {:.4f} s with its spreading, direct {:.2f} s; {:.0f} times faster, relative "
      "difference {:.1g}",
      points, cells, fast, slow, slow / fast, std::abs(fast_value / direct_value - 1));
}

int run(const Communicator& comm, int argc, char** argv) {
  CLI::App app("The speed and memory of mean-field inference on one axis");
  Index points = 1000000, density = 5;
  app.add_option("--points", points, "The longest record")->check(CLI::Range(100000, 100000000));
  app.add_option("--density", density, "Points to a lattice step")->check(CLI::Range(1, 100));
  CLI11_PARSE(app, argc, argv);
  longer_records(comm, points, density);
  denser_record(comm, points);
  spreading_rate(comm, points);
  const Communicator alone = comm.split(comm.rank());
  if (comm.is_root()) against_direct(alone, 3000, 3000 / density);
  return 0;
}

}  // namespace

int main(int argc, char** argv) { return benchmark_main(argc, argv, run); }
