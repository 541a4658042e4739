#pragma once

#include <functional>
#include <map>
#include <memory>

#include "engines/dense/designs.hpp"
#include "engines/interruption.hpp"
#include "ggpcm/engines/dense.hpp"
#include "linalg/sweeps.hpp"

namespace ggpcm::dense {

/// A process conditioned on one design, with K the covariance of its values, noise included.
struct Solution {
  DistributedMatrix factor;  ///< L, where L L^T = K + jitter diag(K)
  Matrix weights;            ///< K^-1 (y - trend): sites x replicates, on every rank of the grid
  double misfit = 0;         ///< the sum over replicates of (y - trend)^T K^-1 (y - trend)
  double jitter = 0;
};

/// One matrix to factorise.
struct Task {
  int process, design;
};

/// What a rank does when tasks are shared out to teams of ranks.
struct Share {
  const ProcessGrid* grid;  ///< of its team
  std::vector<Task> tasks;  ///< of its team, in their first order
};

/// What the likelihood, predictions and draws have in common: the data, teams of ranks, and factorisation.
class Solver {
 public:
  /// Collective.
  Solver(const Communicator& comm, Log& log, const Observations& data, Layout layout, const DenseSettings& settings);

  [[nodiscard]] const Communicator& comm() const { return comm_; }
  [[nodiscard]] Log& log() const { return log_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const DenseSettings& settings() const { return settings_; }
  [[nodiscard]] const Designs& designs() const { return designs_; }
  /// For matrices between the observed points and these others, which it snaps to the lattice if they are near it.
  [[nodiscard]] Gram gram_with(RowMatrix& points) const;

  /// The grid of this rank's team, when the ranks form that many teams. Collective.
  [[nodiscard]] const ProcessGrid& team(int teams);
  /// Balances the tasks over as many teams as memory allows, since a factorisation is fastest on few ranks. A rank
  /// may hold as much as a matrix of `team_values`. Collective.
  [[nodiscard]] Share share_out(const std::vector<Task>& tasks, Index team_values);
  /// Runs each team's work. Then all ranks hear of the jitter used, and throw if one team did. Collective.
  void run_teams(const std::function<void()>& work, Interruption* interruption = nullptr);

  /// `gram` must be set to the process's covariance. Collective on the grid; call it within run_teams.
  [[nodiscard]] Solution solve(const ProcessGrid& grid, Gram& gram, const Process& process, const Design& design,
                               const Pause& pause = {});

 private:
  const Communicator& comm_;
  Log& log_;
  Layout layout_;
  DenseSettings settings_;
  Designs designs_;
  std::map<int, std::unique_ptr<ProcessGrid>> teams_;
  double largest_jitter_ = 0;
};

}  // namespace ggpcm::dense
