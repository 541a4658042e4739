#include "engines/blocks/predictor.hpp"

#include <algorithm>
#include <cmath>

#include "engines/blocks/local_system.hpp"
#include "engines/blocks/neighbourhoods.hpp"
#include "engines/blocks/prior_draw.hpp"
#include "ggpcm/data/sort.hpp"
#include "ggpcm/linalg/factor.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm {
namespace {

constexpr Index kCellsPerFetch = 1024;
constexpr Index kEntriesPerSolve = 256;

/// Targets moved between ranks so that nearby ones are together, and the way back.
class SortedTargets {
 public:
  SortedTargets(const Communicator& comm, const Targets& targets, const Layout& layout, const SearchSpace& space)
      : comm_(comm), original_size_(targets.size()) {
    const Index axes = layout.axes, extra = axes + layout.covariates;
    RowMatrix rows(targets.size(), extra + 3);
    for (Index i = 0; i < targets.size(); ++i) {
      rows.row(i).head(axes) = targets.x.row(i);
      if (layout.covariates > 0) rows.row(i).segment(axes, layout.covariates) = targets.covariates.row(i);
      rows.row(i).tail(3) << targets.replicate(i), comm.rank(), static_cast<double>(i);
    }
    rows =
        sort_rows(comm, rows, [&](const double* row) { return SortKey(std::lround(row[extra]), space.morton(row)); });
    here_ = {rows.leftCols(axes), rows.middleCols(axes, layout.covariates), {}};
    for (Index i = 0; i < rows.rows(); ++i) {
      here_.replicates.push_back(static_cast<int>(rows(i, extra)));
      homes_.push_back(static_cast<int>(rows(i, extra + 1)));
    }
    home_rows_ = rows.col(extra + 2);
  }

  [[nodiscard]] const Targets& here() const { return here_; }

  /// Replaces rows for the targets here by rows for the original targets. Collective.
  void send_home(RowMatrix& results) const {
    const Index width = results.cols();
    RowMatrix rows(results.rows(), width + 1);
    rows.leftCols(width) = results;
    rows.col(width) = home_rows_;
    rows = route_rows(comm_, std::move(rows), homes_);
    results.resize(original_size_, width);
    for (const auto& row : rows.rowwise()) results.row(std::lround(row[width])) = row.head(width);
  }

 private:
  const Communicator& comm_;
  Index original_size_;
  Targets here_;
  std::vector<int> homes_;
  Vector home_rows_;
};

/// Writes the moments at some targets, given the values of a factorised system, from row `first` of the prediction.
void krige(LocalSystem& system, const Vector& z, const Process& process, const Matrix& prior, const Targets& targets,
           std::span<const int> chosen, Index first, Prediction& prediction) {
  const int outputs = process.covariance.outputs();
  Entries entries(process.covariance.axes());
  for (const int target : chosen) {
    for (int i = 0; i < outputs; ++i) entries.add(&targets.x(target, 0), i);
  }
  Matrix cross(system.size(), entries.size());
  system.gram().fill(system.entries(), entries, cross);
  Vector weights = z;
  if (prediction.variance.cols() > 0) {
    solve_lower(system.factor(), cross);
  } else {
    solve_lower_transposed(system.factor(), weights);
  }
  for (Index t = 0; t < std::ssize(chosen); ++t) {
    const auto columns = cross.middleCols(t * outputs, outputs);
    for (int i = 0; i < outputs; ++i) {
      prediction.mean(first + t, i) =
          columns.col(i).dot(weights) +
          process.trend.at(i, &targets.x(chosen[t], 0), targets.covariate_values(chosen[t]));
      if (prediction.variance.cols() == 0) continue;
      const double variance = prediction.variance(first + t, i) =
          std::max(0.0, prior(i, i) - columns.col(i).squaredNorm());
      for (int k = 0; k < outputs && prediction.covariance.cols() > 0; ++k) {
        prediction.covariance(first + t, i * outputs + k) =
            i == k ? variance : prior(i, k) - columns.col(i).dot(columns.col(k));
      }
    }
  }
}

class LocalPredictor final : public Predictor {
 public:
  LocalPredictor(const Communicator& comm, Log& log, const Observations& data, const Layout& layout,
                 const SearchSpace& space, const BlockSettings& settings, std::vector<Process> processes)
      : comm_(comm),
        log_(log),
        data_(data),
        layout_(layout),
        settings_(settings),
        processes_(std::move(processes)),
        ordering_(comm, data, space, block_settings_for(layout, settings).block_size, nearest_values() / 4 + 1),
        neighbourhoods_(comm, layout, ordering_, nearest_values()) {}

  Prediction predict(const Targets& targets, Moments moments) override {
    const PhaseTimer timer("blocks.predict");
    const SortedTargets sorted(comm_, targets, layout_, ordering_.space());
    const Targets& here = sorted.here();
    LocalSystem system(layout_, !comm_.any(!on_lattice(here)));
    Prediction result(here.size(), layout_.outputs, moments);
    const std::vector<Cell> cells = neighbourhoods_.cells_of(here);
    for (std::span<const Cell> rest = cells; comm_.any(!rest.empty());) {
      const auto batch = rest.first(std::min(kCellsPerFetch, std::ssize(rest)));
      rest = rest.subspan(batch.size());
      std::vector<int> rows;
      for (const Cell& cell : batch) rows.insert(rows.end(), cell.targets.begin(), cell.targets.end());
      const Prediction part = predict_cells(system, here, batch, std::ssize(rows), moments);
      result.mean(rows, Eigen::all) = part.mean;
      result.variance(rows, Eigen::all) = part.variance;
      result.covariance(rows, Eigen::all) = part.covariance;
    }
    system.report(comm_, log_);
    for (RowMatrix* field : {&result.mean, &result.variance, &result.covariance}) sorted.send_home(*field);
    for (const Process& process : processes_) result.noise_variance += process.noise_variance / processes_.size();
    add_to_counter("blocks.targets", static_cast<double>(here.size()));
    add_to_counter("blocks.cells", static_cast<double>(cells.size()));
    return result;
  }

  // Matheron's rule: a draw of the prior, plus the kriging of what it leaves of the data.
  RowMatrix draw(const Targets& targets, Index number, const Random& random) override {
    const Process& process = processes_[number % std::ssize(processes_)];
    const PriorDraw prior =
        draw_prior_by_blocks(comm_, log_, data_, targets, settings_, process, random.stream(number));
    LocalPredictor correction(comm_, log_, prior.residuals, layout_, ordering_.space(), settings_, {process});
    return prior.at_targets + correction.predict(targets, Moments::mean).mean;
  }

 private:
  /// A cell's neighbours stand for its block too, unless the user has said how many there are.
  [[nodiscard]] int nearest_values() const {
    const BlockSettings settings = block_settings_for(layout_, settings_);
    return settings.neighbours + (settings_.neighbours > 0 ? 0 : settings.block_size);
  }

  [[nodiscard]] bool on_lattice(const Targets& targets) const {
    RowMatrix snapped = targets.x;
    return layout_.on_lattice() && layout_.snap(snapped) && ((snapped - targets.x).array().abs() < 1e-13).all();
  }

  Prediction predict_cells(LocalSystem& system, const Targets& targets, std::span<const Cell> cells, Index points,
                           Moments moments) {
    Halo halo(comm_, ordering_);
    const std::vector<std::vector<int>> neighbours = halo.fetch(neighbourhoods_.positions_for(cells));
    const Index step = std::max<Index>(1, kEntriesPerSolve / layout_.outputs);
    Mixture mixture;
    for (const Process& process : processes_) {
      // Judged by the data alone, so that it does not depend on how the targets are divided.
      system.reset(process, entries_in_blocks(layout_.values, block_settings_for(layout_, settings_)));
      const Matrix prior = process.covariance.at_zero();
      Prediction part(points, layout_.outputs, moments);
      Index first = 0;
      for (std::size_t c = 0; c < cells.size() && system.factorise(halo, neighbours[c]); ++c) {
        const Vector z = system.whitened();
        for (std::span<const int> rest = cells[c].targets; !rest.empty();) {
          const Index count = std::min(step, std::ssize(rest));
          krige(system, z, process, prior, targets, rest.first(count), first, part);
          first += count;
          rest = rest.subspan(count);
        }
      }
      mixture.add(part);
    }
    return std::move(mixture).result();
  }

  const Communicator& comm_;
  Log& log_;
  const Observations& data_;
  Layout layout_;
  BlockSettings settings_;
  std::vector<Process> processes_;
  Ordering ordering_;
  Neighbourhoods neighbourhoods_;
};

}  // namespace

std::unique_ptr<Predictor> make_local_predictor(const Communicator& comm, Log& log, const Observations& data,
                                                const Layout& layout, const SearchSpace& space,
                                                const BlockSettings& settings, std::vector<Process> processes) {
  return std::make_unique<LocalPredictor>(comm, log, data, layout, space, settings, std::move(processes));
}

}  // namespace ggpcm
