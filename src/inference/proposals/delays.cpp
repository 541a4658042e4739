#include "inference/proposals/delay_search.hpp"
#include "inference/proposals/proposal.hpp"

namespace ggpcm::learner {

std::optional<Trial> propose_delays(const Situation& fit) {
  if (!allows_delays(fit.settings) || fit.layout.axes > 1 || fit.layout.outputs == 1 ||
      fit.best.structure.delays.size() > 0) {
    return std::nullopt;
  }
  // Delays far longer than the record make the outputs independent, and leave each one's own covariance as it is.
  Structure structure = fit.best.structure;
  structure.delays = Vector::LinSpaced(fit.layout.outputs, 0, 1e3 * fit.layout.outputs * fit.layout.extent(0));
  const Process apart = ProcessFamily(fit.settings, fit.layout, structure).at(fit.best.parameters);
  structure.delays = find_delays(fit.comm, fit.objective.blocks(), fit.layout, apart);
  if (structure.delays.size() == 0) return std::nullopt;

  // The prior is centred on what was found; centred on 0, it would charge this much more.
  const double cost =
      (structure.delays / ProcessFamily(fit.settings, fit.layout, structure).delay_sd()).squaredNorm() / 2;
  const bool near = structure.delays.cwiseAbs().maxCoeff() < fit.layout.spacing[0];
  return Trial{fit.changed(std::move(structure)), "delays between the outputs", cost, near};
}

}  // namespace ggpcm::learner
