#pragma once

#include <string>
#include <vector>

#include "ggpcm/jobs/score.hpp"

namespace ggpcm {

struct CompareOptions {
  DataSource data;
  ModelOptions model;                ///< shared by all the kernels
  std::vector<std::string> kernels;  ///< empty for the model's kernel, icm and lcm
  int folds = 4;
  bool random_folds = false;  ///< hold out scattered values instead of contiguous gaps
  double max_memory_gib = 0;  ///< per rank; 0 asks the system
};

struct Comparison {
  std::string kernel;
  double free_energy = 0;  ///< of a fit to all the data, in their units
  bool converged = false;  ///< whether that fit and all the folds' did
  ScoreSummary scores;     ///< each value is predicted by a fit that did not see it
  double seconds = 0;      ///< of the fit to all the data
  std::string failure;     ///< if not empty, why there are no results
};

struct CompareSummary {
  std::string engine;
  std::vector<Comparison> kernels;
};

/// Fits each kernel to all the data, and once more for each fold, all on one engine. Collective.
CompareSummary run_compare(const Communicator& comm, Log& log, const CompareOptions& options);

}  // namespace ggpcm
