#include "inference/mean_field/finish.hpp"

#include "inference/mean_field/coordinates.hpp"

namespace ggpcm::mean_field {

bool finish(const FreeEnergy& energy, Parameters start, int iterations, const FinishObserver& observer) {
  constexpr int kRound = 25;  // iterations, after which the coordinates are renewed
  Parameters best = std::move(start);
  while (iterations > 0) {
    const Evaluation at = energy.evaluate(best);
    const Coordinates coordinates(energy, best, at);
    EnergyTerms terms = at.terms;
    const Objective objective = [&](const Vector& x, Vector& gradient) {
      const Parameters parameters = coordinates.parameters(x);
      const Evaluation evaluation = x.isZero(0) ? at : energy.evaluate(parameters);
      gradient = coordinates.gradient(x, parameters, evaluation);
      if (evaluation.terms.free_energy() > terms.free_energy()) best = parameters, terms = evaluation.terms;
      return evaluation.terms.free_energy();
    };
    QuasiNewtonOptions options{.max_iterations = std::min(kRound, iterations),
                               .tolerance = 0.02 + 1e-6 * energy.unweighted().count.sum(),
                               .patience = 10,
                               .observer = [&](const Vector&, double) { return observer(best, terms); }};
    coordinates.set_bounds(options);
    const QuasiNewtonResult result = maximise(objective, Vector::Zero(coordinates.size()), options);
    if (result.converged || result.interrupted) return result.converged;
    iterations -= result.iterations;
  }
  return false;
}

}  // namespace ggpcm::mean_field
