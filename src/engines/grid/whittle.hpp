// The debiased Whittle likelihood. With J and c as in segments.hpp, the periodogram I = J J^H has the exact mean
//   S_ik(w) = sum_r c_ik(r) K_ik(r) exp(-i w.r) + [i = k] noise_i,
// whatever the edges and gaps. Frequencies are then taken as independent. With S = L L^H and Q = L^-1 I L^-H,
//   log p = -1/2 sum_w sum_i a_i (log(2 pi L_ii^2) + Q_ii),      a_i = (cells in which i is observed) / (frequencies).
// Term i is output i given the outputs before it, so each has its own weight and the gradient still has mean zero:
//   d log p = -1/2 sum_w tr(L^-H M L^-1 dS),      M_ik = a_max(i,k) ([i = k] - Q_ik).
#pragma once

#include <map>
#include <tuple>

#include "engines/grid/block_spectrum.hpp"
#include "engines/grid/segments.hpp"
#include "ggpcm/engines/engine.hpp"

namespace ggpcm::grid {

class Whittle {
 public:
  /// The log and the data must outlive it. Collective.
  Whittle(const Communicator& comm, Log& log, const Observations& data, Lattice lattice, Index most_lags);

  /// Collective.
  [[nodiscard]] Likelihood evaluate(const Process& process, bool gradient);

 private:
  std::vector<Cell> list_lags();
  const std::vector<LaneMatrix>& amplitudes(const TrendBasis& basis);
  void load_mean_periodogram(const Covariance& covariance);
  /// Adds this rank's frequencies and, for a gradient, leaves L^-H M L^-1 in blocks_. False if an S is indefinite.
  bool add_frequencies(const Process& process, const Vector& noise, bool gradient, Likelihood& sum);
  Vector pull_back(const Covariance& covariance);

  Log& log_;
  Lattice lattice_;
  int outputs_;
  GridTransform transform_;
  Segments segments_;
  BlockSpectrum blocks_;
  LagGrid lags_;               // this rank's; their places are rows of overlaps_ and folded_
  Matrix overlaps_;            // c
  std::vector<Index> folded_;  // where the lag falls in a field of the tile
  Vector weights_;             // a
  std::map<std::tuple<bool, int, int>, std::vector<LaneMatrix>> amplitudes_;  // by trend basis
};

}  // namespace ggpcm::grid
