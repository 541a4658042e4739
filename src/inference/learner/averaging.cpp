#include "inference/learner/averaging.hpp"

#include <algorithm>

namespace ggpcm::learner {
namespace {

constexpr Index kDeviations = 16;
constexpr int kSteps = 20, kStalls = 3;
constexpr double kRate = 0.3, kMomentum = 0.5;

/// Halves the deviations while any of them reaches a covariance that cannot be factorised.
Precision averaged_precision(Objective& objective, const ProcessFamily& family, const Vector& mean, Matrix& deviations,
                             Index rows, std::uint64_t key) {
  constexpr int kMostHalvings = 20;
  for (int halvings = 0;; ++halvings, deviations /= 2) {
    std::vector<Vector> points;
    for (const auto& deviation : deviations.colwise()) points.emplace_back(mean)(family.free()) += deviation;
    try {
      return objective.precision(family, points, rows, key);
    } catch (const NumericalError&) {
      if (halvings == kMostHalvings) throw;
    }
  }
}

}  // namespace

bool Averaging::converged() const { return stalls >= kStalls; }

std::vector<Vector> antithetic_draws(const ProcessFamily& family, const Vector& mean, const Matrix& deviations) {
  std::vector<Vector> draws;
  for (const auto& deviation : deviations.colwise()) {
    for (const double sign : {1.0, -1.0}) draws.emplace_back(mean)(family.free()) += sign * deviation;
  }
  return draws;
}

std::vector<double> averaging_round(Objective& objective, const ProcessFamily& family, Climb& climb, int most_steps,
                                    Vector& mean, Averaging& averaging) {
  const Index size = std::ssize(family.free());
  const Random random = Random(1).stream(averaging.rounds);
  Matrix& deviations = averaging.deviations;
  if (deviations.size() == 0) {  // each parameter's deviation given the others is too narrow, and so a safe start
    const Vector precisions = objective.precision(family, {mean}, score_rows(0, family)).diagonal();
    deviations = precisions.cwiseSqrt().cwiseInverse().asDiagonal() * Random(1).normals(size, kDeviations);
  }
  const Precision precision = averaged_precision(objective, family, mean, deviations, climb.rows, random.bits(0));
  climb.rows = score_rows(precision.determined().maxCoeff(), family);
  // Wide draws give much information and so narrow ones; keeping half of them damps that swing.
  deviations.middleCols(averaging.rounds % 2 * kDeviations / 2, kDeviations / 2) =
      precision.draws(random.normals(size, kDeviations / 2));

  const int steps = std::min(kSteps, most_steps);
  const double rate = kRate / (1 + averaging.stalls) / std::sqrt(precision.determined().size());
  const double noise = 1 + precision.determined().sum();  // the squared length of a draw, in the data's metric
  Vector velocity = Vector::Zero(size), sum = Vector::Zero(mean.size());
  std::vector<double> values;
  double weights = 0;
  for (int step = 0; step < steps; ++step) {
    const Matrix normals = random.stream(step).normals(size);
    try {
      const Evaluation estimate = objective.at(family, antithetic_draws(family, mean, precision.draws(normals)));
      // log q(draw) stands for the entropy: its noise cancels that of log p where q is near the posterior.
      values.push_back(estimate.value + (normals.squaredNorm() - precision.log_determinant()) / 2);
      const Vector natural = precision.solve(estimate.gradient);
      velocity = kMomentum * velocity + rate * natural / std::sqrt(1 + natural.dot(estimate.gradient) / noise);
    } catch (const NumericalError&) {
      values.push_back(values.empty() ? averaging.free_energy : values.back());
      velocity.setZero();
    }
    mean(family.free()) += velocity;
    sum += (step + 1) * mean;
    weights += step + 1;
  }
  mean = sum / weights;

  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  const double median = sorted[sorted.size() / 2];
  const double error = (sorted[sorted.size() * 3 / 4] - sorted[sorted.size() / 4]) / std::sqrt(sorted.size());
  if (averaging.rounds > 1 && median < averaging.free_energy + error + climb.tolerance()) ++averaging.stalls;
  averaging.free_energy = median;
  ++averaging.rounds;
  return values;
}

Record Averaging::to_record() const {
  Record record;
  put_unless_empty(record, "deviations", deviations);
  record.put("rounds", rounds);
  record.put("stalls", stalls);
  record.put("free_energy", free_energy);
  return record;
}

Averaging Averaging::from_record(const Record& record) {
  return {matrix_or_empty(record, "deviations"), record.integer("rounds"), record.integer("stalls"),
          record.number("free_energy")};
}

}  // namespace ggpcm::learner
