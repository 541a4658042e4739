#include "inference/variational.hpp"

#include <algorithm>
#include <cmath>

namespace ggpcm {
namespace {

constexpr double kMeanRate = 0.3, kLogSdRate = 0.15;
constexpr double kMomentum = 0.8, kSquareMemory = 0.95, kRateDrop = 0.7;
constexpr int kWindow = 25, kStalls = 3;

}  // namespace

std::vector<Vector> antithetic_draws(const Vector& mean, const Vector& sd, const Matrix& normals) {
  std::vector<Vector> draws;
  for (Index k = 0; k < normals.cols(); ++k) {
    for (const double sign : {1.0, -1.0}) draws.emplace_back(mean + sign * sd.cwiseProduct(normals.col(k)));
  }
  return draws;
}

FreeEnergy estimate_free_energy(Engine& engine, const ProcessFamily& family, const Vector& mean, const Vector& sd,
                                const Matrix& normals, const Request& request) {
  const std::vector<Vector> draws = antithetic_draws(mean, sd, normals);
  std::vector<Process> processes;
  processes.reserve(draws.size());
  for (const Vector& draw : draws) processes.push_back(family.at(draw, Detail::full));
  const std::vector<Likelihood> likelihoods = engine.evaluate(processes, request);

  // log p(draw) - log q(draw) stands for -KL: its noise cancels that of the likelihood when q is near the posterior.
  FreeEnergy result{0, Vector::Zero(mean.size()), Vector::Zero(mean.size())};
  const double weight = 1.0 / static_cast<double>(draws.size());
  for (std::size_t k = 0; k < draws.size(); ++k) {
    const auto xi = normals.col(static_cast<Index>(k / 2));
    result.value +=
        weight * (likelihoods[k].value + (xi.squaredNorm() - draws[k].squaredNorm()) / 2 + sd.array().log().sum());
    if (!request.gradient) continue;
    const Vector gradient = family.gradient(draws[k], likelihoods[k]) - draws[k];
    result.by_mean += weight * gradient;
    result.by_log_sd += weight * (gradient.cwiseProduct(draws[k] - mean) + xi.cwiseAbs2());
  }
  if (!std::isfinite(result.value) || !result.by_mean.allFinite())
    throw NumericalError("the free energy is not finite");
  return result;
}

Ascent::Ascent(Index size) : momentum_(Matrix::Zero(size, 2)), mean_square_(momentum_), window_sum_(momentum_) {}

void Ascent::step(const FreeEnergy& estimate, double share, const Vector& least_pace, Vector& mean, Vector& sd) {
  // The deviation that the data of one step would leave.
  const Vector unit = (1 + share * (sd.array().square().inverse() - 1).max(0.0)).rsqrt();
  const Vector pace = unit.cwiseMax(least_pace);
  Matrix gradient(mean.size(), 2);
  gradient << share * unit.cwiseProduct(estimate.by_mean), estimate.by_log_sd;
  ++steps_;
  mean_square_ += std::max(1 - kSquareMemory, 1.0 / steps_) * (gradient.cwiseAbs2() - mean_square_);
  // The constant keeps parameters that the data ignore from wandering.
  gradient.array() /= mean_square_.array().sqrt() + 0.3;
  momentum_ += (1 - kMomentum) * (gradient - momentum_);
  const double rate = std::pow(kRateDrop, stalls_);
  mean += rate * kMeanRate * pace.cwiseProduct(momentum_.col(0));
  sd = (sd.array() * (rate * kLogSdRate * momentum_.col(1).array()).exp()).min(1.2);
  window_sum_.col(0) += mean;
  window_sum_.col(1).array() += sd.array().log();
  ++window_steps_;
}

bool Ascent::window_is_full() const { return window_steps_ >= kWindow; }

void Ascent::close_window(Vector& mean, Vector& sd) {
  mean = window_sum_.col(0) / window_steps_;
  sd = (window_sum_.col(1) / window_steps_).array().exp();
  window_sum_.setZero();
  window_steps_ = 0;
}

void Ascent::judge(double free_energy, double tolerance) {
  if (free_energy < best_ + tolerance) ++stalls_;
  best_ = std::max(best_, free_energy);
}

bool Ascent::converged() const { return stalls_ >= kStalls; }

Record Ascent::to_record() const {
  Record record{{{"momentum", momentum_}, {"mean_square", mean_square_}, {"window_sum", window_sum_}}, {}};
  record.put("steps", steps_);
  record.put("window_steps", window_steps_);
  record.put("stalls", stalls_);
  record.put("best", best_);
  return record;
}

Ascent Ascent::from_record(const Record& record) {
  Ascent ascent(0);
  ascent.momentum_ = record.matrix("momentum");
  ascent.mean_square_ = record.matrix("mean_square");
  ascent.window_sum_ = record.matrix("window_sum");
  ascent.steps_ = record.integer("steps");
  ascent.window_steps_ = record.integer("window_steps");
  ascent.stalls_ = record.integer("stalls");
  ascent.best_ = record.number("best");
  return ascent;
}

}  // namespace ggpcm
