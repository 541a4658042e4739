#pragma once

#include <string>
#include <vector>

#include "ggpcm/parallel/communicator.hpp"
#include "ggpcm/parallel/log.hpp"

namespace ggpcm {

struct KernelOptions {
  std::string model, output;
  /// "INPUT=start:stop:step", in the data's units. An input without a range gets one from the data and the kernel.
  std::vector<std::string> lags, frequencies;
};

/// How much later `second` is than `first`, along each input, with its 95% band.
struct Delay {
  std::string first, second;
  std::vector<double> estimate, lower, upper;
};

/// Filled on the root only.
struct KernelFileSummary {
  std::vector<std::string> inputs, outputs;
  Index lags = 0, frequencies = 0;
  std::vector<Delay> delays;  ///< of each pair of outputs
};

/// Writes the learned covariance, spectra, coherence, phase and delays, with bands, in the data's units. Collective.
KernelFileSummary run_kernel(const Communicator& comm, Log& log, const KernelOptions& options);

}  // namespace ggpcm
