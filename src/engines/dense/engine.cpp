// With alpha = K^-1 (y - trend) for each of R replicates that share K:
//   log p = -(sum (y - trend)^T alpha + R log|K| + R n log(2 pi)) / 2,    d log p / dK = (sum alpha alpha^T - R K^-1)
//   / 2.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "engines/dense/predictor.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm {
namespace dense {
namespace {

class DenseEngine final : public Engine {
 public:
  DenseEngine(const Communicator& comm, Log& log, const Observations& data, const Layout& layout,
              const DenseSettings& settings)
      : solver_(comm, log, data, layout, settings), gram_(layout, layout.on_lattice()) {}

  std::vector<Likelihood> evaluate(std::span<const Process> processes, const Request& request) override {
    std::vector<Likelihood> results(processes.begin(), processes.end());
    if (!request.value && !request.gradient) return results;
    std::vector<Task> tasks;
    for (int process = 0; process < std::ssize(processes); ++process) {
      for (int design = 0; design < solver_.designs().size(); ++design) tasks.push_back({process, design});
    }
    const Share share = solver_.share_out(tasks, solver_.settings().team_values);
    Interruption interruption(solver_.comm(), request.interrupted);
    const Pause pause = [&] { interruption.poll(share.grid->comm()); };
    const auto work = [&] {
      for (auto task = share.tasks.begin(); task != share.tasks.end();) {
        const int process = task->process;
        gram_.reset(processes[process].covariance);
        for (; task != share.tasks.end() && task->process == process; ++task) {
          add_design(*share.grid, processes[process], solver_.designs()[task->design], request, pause,
                     results[process]);
        }
        if (request.gradient) results[process].by_kernel = gram_.take_gradient();
      }
    };
    solver_.run_teams(work, &interruption);
    for (Likelihood& result : results) result.sum_over(solver_.comm());
    return results;
  }

  std::unique_ptr<Predictor> condition(std::vector<Process> processes) override {
    return make_predictor(solver_, std::move(processes));
  }

 private:
  /// Adds this rank's share; that of the kernel's gradient stays in gram_.
  void add_design(const ProcessGrid& grid, const Process& process, const Design& design, const Request& request,
                  const Pause& pause, Likelihood& sum) {
    Solution solution = solver_.solve(grid, gram_, process, design, pause);
    const double normaliser = log_determinant(solution.factor) + design.size() * std::log(2 * std::numbers::pi);
    if (grid.comm().is_root()) sum.value -= (solution.misfit + design.replicates() * normaliser) / 2;
    if (!request.gradient) return;
    if (grid.comm().is_root()) add_trend_gradient(process.trend.basis, design, solution.weights, sum.by_trend);
    {
      const PhaseTimer timer(grid.comm().counters(), "dense.invert");
      grid.comm().counters().add("dense.flops",
                                 2 * std::pow(static_cast<double>(design.size()), 3) / 3 / grid.comm().size());
      invert_from_cholesky(solution.factor, pause);
    }
    pull_back(design, solution, pause, sum.by_noise);
  }

  void add_trend_gradient(const TrendBasis& basis, const Design& design, const Matrix& weights,
                          Matrix& by_trend) const {
    const Observations& values = solver_.designs().values();
    for (Index r = 0; r < weights.cols(); ++r) {
      for (Index i = 0, row = design.first_rows[r]; i < weights.rows(); ++i, ++row) {
        for (int k = 0; k < basis.size(); ++k) {
          by_trend(k, values.output(row)) +=
              weights(i, r) * basis.regressor(k, values.x(row), values.covariate_values(row));
        }
      }
    }
  }

  /// Turns each tile of K^-1 into weights on K, and pulls them back while they are in the cache.
  void pull_back(const Design& design, Solution& inverted, const Pause& pause, Vector& by_noise) {
    const PhaseTimer timer(solver_.comm().counters(), "dense.gradient");
    for_each_lower_tile(inverted.factor, design.sites, solver_.layout().axes, pause, [&](Tile& tile) {
      const double scale = tile.row == tile.column ? 0.5 : 1;  // a tile below the diagonal stands for its mirror too
      multiply(scale, inverted.weights.middleRows(tile.row, tile.rows.size()), Op::plain,
               inverted.weights.middleRows(tile.column, tile.columns.size()), Op::transposed,
               -scale * design.replicates(), tile.values);
      if (tile.row != tile.column) return gram_.pull(tile.rows, tile.columns, tile.values);
      tile.values.diagonal() *= 1 + inverted.jitter;
      for (Index i = 0; i < tile.rows.size(); ++i) by_noise[design.sites[tile.row + i].output] += tile.values(i, i);
      gram_.pull_symmetric(tile.rows, tile.values);
    });
  }

  Solver solver_;
  Gram gram_;
};

}  // namespace
}  // namespace dense

std::unique_ptr<Engine> make_dense_engine(const Communicator& comm, Log& log, const Observations& data,
                                          const Layout& layout, const DenseSettings& settings) {
  return std::make_unique<dense::DenseEngine>(comm, log, data, layout, settings);
}

double dense_bytes_per_rank(const Layout& layout, int ranks) {
  const DenseSettings settings;
  const auto values = static_cast<double>(layout.values);
  const double order = values / std::max(1, layout.replicates);
  const double whole_on_one_rank = std::pow(std::min(order, static_cast<double>(settings.team_values)), 2);
  const double matrix = std::max(order * order / ranks, whole_on_one_rank), panels = 4 * order * settings.tile;
  const double gathered = 3 * values * (layout.axes + 4 + layout.covariates);
  return sizeof(double) * (matrix + panels + gathered);
}

}  // namespace ggpcm
