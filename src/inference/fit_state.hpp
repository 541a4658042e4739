#pragma once

#include <optional>
#include <string>
#include <vector>

#include "inference/process_family.hpp"
#include "inference/variational.hpp"

namespace ggpcm {

struct Candidate {
  Structure structure;
  Vector parameters;
};

/// All that the structured and map methods know, finished or not. docs/model-file.md describes its saved form.
struct FitState {
  std::string stage = "centre";  ///< then delays, lines, drift, trend, filters and done
  int stage_iterations = 0;      ///< in this stage, or in this trial
  bool converged = true;         ///< so far
  Candidate best;                ///< the mode, or the mean of q
  std::optional<Candidate> trial;
  Vector sd;                     ///< of q; empty for a point estimate
  std::optional<Ascent> ascent;  ///< while q is being fitted
  bool left_grid = false;        ///< whether `auto` has given up the grid engine for the blocks engine
  Matrix metric;                 ///< of the engines; empty at first
  Matrix probes;                 ///< draws of the parameters' error, in columns; empty until the end
  std::vector<double> history;   ///< the objective at each iteration
  double free_energy = 0;

  /// Before the last stage, the filters are all 0.
  [[nodiscard]] Detail detail() const { return stage == "filters" || stage == "done" ? Detail::full : Detail::centre; }
  [[nodiscard]] Record to_record() const;
  [[nodiscard]] static FitState from_record(const Record& record);
};

}  // namespace ggpcm
