// What is saved of a mean-field fit. It leaves out q(x), which follows from the data.
#pragma once

#include <vector>

#include "ggpcm/data/record.hpp"
#include "inference/mean_field/free_energy.hpp"

namespace ggpcm::mean_field {

enum class Stage : std::uint8_t { scale, sweeps, quasi_newton, done };

struct State {
  Design design;
  Parameters parameters;
  EnergyTerms terms;
  TrendBasis basis;
  Family family = Family::joint;
  std::vector<double> history;  ///< the free energy after each iteration
  Stage stage = Stage::scale;
  int stage_iterations = 0;
  int worse_scales = 0;  ///< how many scales in a row were clearly worse than the best
  bool converged = false;

  [[nodiscard]] Record to_record() const;
  /// Throws InputError unless the record is whole and suits the layout.
  [[nodiscard]] static State from_record(const Record& record, const Layout& layout);
};

}  // namespace ggpcm::mean_field
