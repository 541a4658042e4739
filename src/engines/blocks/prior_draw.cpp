#include "engines/blocks/prior_draw.hpp"

#include <algorithm>
#include <cmath>

#include "engines/blocks/halo_system.hpp"
#include "ggpcm/linalg/factor.hpp"

namespace ggpcm {
namespace {

constexpr double kNugget = 1e-7;  // of the variance: the signal alone may be singular

/// The data and every output at every target, without noise. A last covariate remembers a datum's known noise, or -1
/// for a target, whose value is then its number among all ranks' targets.
Observations join(const Communicator& comm, const Observations& data, const Targets& targets) {
  Observations all{data.axes, data.outputs, data.covariates + 1, data.replicates, {}};
  all.records = RowMatrix::Zero(data.size() + targets.size() * data.outputs, all.width());
  if (data.size() > 0) {
    all.records.topLeftCorner(data.size(), data.width()) = data.records;
    all.records.col(data.axes + 1).swap(all.records.col(data.width()));
  }
  const Index offset = comm.offset(targets.size());
  for (Index i = 0, row = data.size(); i < targets.size(); ++i) {
    all.replicates = std::max(all.replicates, targets.replicate(i) + 1);
    for (int output = 0; output < data.outputs; ++output, ++row) {
      all.set(row, &targets.x(i, 0), output, static_cast<double>(offset + i), 0, targets.replicate(i));
      all.records(row, data.width()) = -1;
    }
  }
  all.replicates = comm.max(all.replicates);
  return all;
}

/// The draw at every id of the halo. A rank draws what it can, learns what the others have drawn, and goes on.
Vector draw_in_order(const Communicator& comm, Log& log, Arrangement& arrangement, const Layout& layout,
                     const Process& process, const Random& random) {
  const Ordering& ordering = arrangement.ordering();
  std::vector<Arrangement::Choice> waiting(ordering.blocks().size());
  for (int block = 0; block < std::ssize(waiting); ++block) waiting[block] = {block, 1};
  Interruption never(comm);
  arrangement.prepare(waiting, never);
  const Process signal{process.covariance, (kNugget * process.covariance.at_zero().diagonal()).cwiseMax(1e-200), {}};
  LocalSystem system(layout, false);
  system.reset(signal);
  HaloSystem values(system, arrangement.halo());
  Vector drawn = Vector::Constant(arrangement.halo().size(), NAN);
  while (comm.any(!waiting.empty())) {
    std::erase_if(waiting, [&](const Arrangement::Choice& choice) {
      const std::vector<int>& given = arrangement.neighbours(choice.block);
      if (std::ranges::any_of(given, [&](int id) { return std::isnan(drawn[id]); })) return false;
      const Block& block = ordering.blocks()[choice.block];
      drawn.segment(block.row, block.size).setZero();
      if (!values.factorise(given, block)) return true;
      const Index m = std::ssize(given);
      Vector z(m + block.size);
      z.head(m) = drawn(given);
      solve_lower(system.factor().view().topLeftCorner(m, m), z.head(m));
      for (int k = 0; k < block.size; ++k) {
        z[m + k] = random.normal(ordering.position(block.row) + k);
        drawn[block.row + k] = system.factor().view().row(m + k).head(m + k + 1).dot(z.head(m + k + 1));
      }
      return true;
    });
    arrangement.halo().refresh(drawn);
  }
  system.report(comm, log);
  return drawn;
}

}  // namespace

PriorDraw draw_prior_by_blocks(const Communicator& comm, Log& log, const Observations& data, const Targets& targets,
                               const BlockSettings& settings, const Process& process, const Random& random) {
  const Observations all = join(comm, data, targets);
  const Layout layout = measure_layout(comm, all);
  Arrangement arrangement(comm, all, layout, SearchSpace(layout, process.covariance.metric(layout.spacing)),
                          block_settings_for(layout, settings));
  const Vector drawn = draw_in_order(comm, log, arrangement, layout, process, random.stream(0));

  const Ordering& ordering = arrangement.ordering();
  const Observations& values = ordering.values();
  const Index offset = comm.offset(targets.size()), end = offset + targets.size();
  const std::vector<Index> ends = comm.all_gather<Index>({&end, 1});
  PriorDraw result{data.with_records(RowMatrix(values.size(), data.width())), RowMatrix(targets.size(), data.outputs)};
  RowMatrix replies(values.size(), 3);
  std::vector<int> homes;
  Index kept = 0;
  for (Index row = 0; row < values.size(); ++row) {
    if (row < ordering.shared() && row % comm.size() != comm.rank()) continue;
    const double known_noise = values.records(row, data.width());
    if (known_noise < 0) {
      replies.row(std::ssize(homes)) << values.y(row), values.output(row), drawn[row];
      homes.push_back(static_cast<int>(std::ranges::upper_bound(ends, std::lround(values.y(row))) - ends.begin()));
    } else {
      const double noise = std::sqrt(process.noise_variance[values.output(row)] + known_noise) *
                           random.stream(1).normal(ordering.position(row));
      result.residuals.set(kept++, values.x(row), values.output(row), values.y(row) - drawn[row] - noise, known_noise,
                           values.replicate(row), values.covariate_values(row));
    }
  }
  result.residuals.resize(kept);
  replies = route_rows(comm, replies.topRows(std::ssize(homes)), homes);
  for (const auto& reply : replies.rowwise()) {
    result.at_targets(std::lround(reply[0]) - offset, std::lround(reply[1])) = reply[2];
  }
  return result;
}

}  // namespace ggpcm
