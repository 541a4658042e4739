#include <fmt/core.h>

#include <optional>

#include "engines/grid/cost.hpp"
#include "engines/grid/periodic_likelihood.hpp"

namespace ggpcm {
namespace grid {
namespace {

// A box of more cells than this must hold a value for every kSparsest of them.
constexpr double kSmallBox = 1 << 22, kSparsest = 1000;

double box_cells(const Layout& layout) {
  double cells = 1;
  for (int axis = 0; axis < layout.axes; ++axis) cells *= static_cast<double>(layout.cells(axis));
  return cells;
}

class GridEngine final : public Engine {
 public:
  explicit GridEngine(Problem problem) : problem_(std::move(problem)) {}

  std::vector<Likelihood> evaluate(std::span<const Process> processes, const Request& request) override {
    std::vector<Likelihood> results;
    for (const Process& process : processes)
      results.push_back(likelihood().evaluate(process, request, std::ssize(results)));
    return results;
  }

  void follow(const Process& process, const Request& request) override { likelihood().follow(process, request); }

  std::unique_ptr<Predictor> condition(std::vector<Process> processes) override {
    return make_predictor(problem_, std::move(processes));
  }

 private:
  PeriodicLikelihood& likelihood() { return likelihood_ ? *likelihood_ : likelihood_.emplace(problem_); }

  Problem problem_;
  std::optional<PeriodicLikelihood> likelihood_;
};

}  // namespace
}  // namespace grid

std::unique_ptr<Engine> make_grid_engine(const Communicator& comm, Log& log, const Observations& data,
                                         const Layout& layout, const BlockSettings& local,
                                         const GridSettings& settings) {
  if (!layout.on_lattice()) {
    throw InputError("the grid engine needs evenly spaced inputs, and these are not; use the blocks or dense engine");
  }
  const double cells = grid::box_cells(layout);
  if (cells > std::max(grid::kSmallBox, grid::kSparsest * static_cast<double>(layout.values)) && layout.values > 0) {
    throw InputError(
        fmt::format("{} values are too few for the grid engine on a grid of {:.3g} cells; use the blocks "
                    "or dense engine",
                    layout.values, cells));
  }
  return std::make_unique<grid::GridEngine>(grid::Problem{comm, log, data, layout, local, settings});
}

double grid_bytes_per_rank(const Layout& layout, int ranks) { return grid::learning_bytes(layout) / ranks; }

}  // namespace ggpcm
