#pragma once

#include <vector>

#include "ggpcm/inference/model.hpp"

namespace ggpcm::learner {

/// The discrete choices that a fit makes. Terms are numbered as the kernel gives them: rungs, then lines.
struct Structure {
  std::vector<SpectralLine> lines;
  bool linear = false;
  Vector delays;              ///< the centre of each output's delay; empty for none
  std::vector<int> dropped;   ///< the terms that are left out
  std::vector<int> filtered;  ///< the terms whose filters are learned; the others' are 0
  bool spreads = false;       ///< whether Role::spread is learned, which needs an average over draws
  Vector noise_floor;         ///< per output
  int rungs = 0;              ///< in place of the kernel's own number; 0 for that
};

[[nodiscard]] inline bool is_drift(const SpectralLine& line) { return line.frequency.isZero(0); }
[[nodiscard]] bool allows_drift(const ModelSettings& settings);
[[nodiscard]] bool allows_delays(const ModelSettings& settings);

/// A model, and one value of its parameters.
struct Candidate {
  Structure structure;
  Vector parameters;

  [[nodiscard]] Record to_record() const;
  [[nodiscard]] static Candidate from_record(const Record& record);
};

/// Empty matrices are saved by leaving them out.
void put_unless_empty(Record& record, const std::string& name, const Matrix& value);
[[nodiscard]] Matrix matrix_or_empty(const Record& record, const std::string& name);
[[nodiscard]] std::vector<SpectralLine> lines_in(const Record& record);

}  // namespace ggpcm::learner
