#include "inference/learner/process_family.hpp"

#include <algorithm>
#include <set>

namespace ggpcm::learner {
namespace {

// For standardised outputs, on axes of unit length.
constexpr double kMedianNoise = 0.01, kLogNoiseSd = 4, kStartingNoise = 0.05;
constexpr double kCoefficientSd = 1, kSlopeSd = 2;

KernelSettings with_rungs(KernelSettings settings, int rungs) {
  if (rungs > 0) settings.components = rungs;
  return settings;
}

}  // namespace

ProcessFamily::ProcessFamily(const ModelSettings& settings, const Layout& layout, Structure structure)
    : structure_(std::move(structure)),
      outputs_(layout.outputs),
      axes_(layout.axes),
      basis_{settings.trend != "none", structure_.linear ? layout.axes : 0, layout.covariates},
      delay_first_(static_cast<Index>(outputs_) * (2 + layout.axes + layout.covariates)),
      kernel_first_(delay_first_ + outputs_),
      delay_sd_(layout.spacing[0] + (structure_.delays.size() > 0 ? structure_.delays.cwiseAbs().maxCoeff() / 4 : 0)),
      kernel_(make_kernel(with_rungs(settings.kernel, structure_.rungs), layout, structure_.lines)) {
  if (structure_.noise_floor.size() != outputs_ ||
      (structure_.delays.size() > 0 && structure_.delays.size() != outputs_)) {
    throw InputError("the saved model is damaged: its state has the wrong number of outputs");
  }
  for (Index i = 0; i < structure_.delays.size(); ++i) free_.push_back(delay_first_ + i);
  for (Index i = kernel_first_; i < size(); ++i) {
    const bool held =
        (role(i) == Role::spread && !structure_.spreads) ||
        (role(i) == Role::filter && owner(i).term >= 0 && std::ranges::count(structure_.filtered, owner(i).term) == 0);
    if (!held && !is_dropped(owner(i).term)) free_.push_back(i);
  }
  taped_ = std::ssize(free_);
  for (Index i = 0; i < outputs_; ++i) free_.push_back(i);

  trend_sd_.resize(static_cast<Index>(basis_.size()) * outputs_);
  for (Index i = outputs_; i < delay_first_; ++i) {
    const Index regressor = (i - outputs_) % (1 + axes_ + layout.covariates);
    const bool is_slope = regressor > 0 && regressor <= axes_;
    if ((regressor == 0 && !basis_.constant) || (is_slope && !structure_.linear)) continue;
    trend_sd_[std::ssize(trend_)] = is_slope ? kSlopeSd : kCoefficientSd;
    trend_.push_back(i);
  }
  free_.insert(free_.end(), trend_.begin(), trend_.end());
}

Role ProcessFamily::role(Index parameter) const {
  return parameter < kernel_first_ ? Role::centre : kernel_->roles()[parameter - kernel_first_];
}

Owner ProcessFamily::owner(Index parameter) const {
  if (parameter >= kernel_first_) return kernel_->owners()[parameter - kernel_first_];
  const bool is_trend = parameter >= outputs_ && parameter < delay_first_;
  const Index regressors = delay_first_ / outputs_ - 1;
  return {.output = static_cast<int>(is_trend ? (parameter - outputs_) / regressors : parameter % outputs_)};
}

std::vector<int> ProcessFamily::terms_with(Role wanted) const {
  std::set<int> terms;
  for (Index i = kernel_first_; i < size(); ++i) {
    if (role(i) == wanted && owner(i).term >= 0 && !is_dropped(owner(i).term)) terms.insert(owner(i).term);
  }
  return {terms.begin(), terms.end()};
}

std::vector<Index> ProcessFamily::places_of(int term, Role wanted) const {
  std::vector<Index> places;
  for (Index k = 0; k < taped_; ++k) {
    if (role(free_[k]) == wanted && owner(free_[k]).term == term) places.push_back(k);
  }
  return places;
}

std::vector<Index> ProcessFamily::places_beyond(const ProcessFamily& other) const {
  const std::set<Index> shared(other.free_.begin(), other.free_.end());
  std::vector<Index> places;
  for (Index k = 0; k < std::ssize(free_); ++k) {
    if (!shared.contains(free_[k])) places.push_back(k);
  }
  return places;
}

Vector ProcessFamily::start(const Matrix& correlations, const Vector& known) const {
  Vector parameters = Vector::Zero(size());
  set_noise(parameters, Vector::Constant(outputs_, kStartingNoise));
  parameters.tail(kernel_->size()) = kernel_->start_for(correlations);
  parameters.head(known.size()) = known;
  return parameters;
}

Vector ProcessFamily::rebalanced(Vector parameters, double determined) const {
  for (Index i = kernel_first_; i < size(); ++i) {
    if (is_dropped(owner(i).term)) parameters[i] = 0;
  }
  parameters.tail(kernel_->size()) = kernel_->rebalanced(parameters.tail(kernel_->size()), determined);
  return parameters;
}

void ProcessFamily::set_noise(Vector& parameters, const Vector& variance) const {
  const Vector above = (variance - structure_.noise_floor).cwiseMax(1e-12 * structure_.noise_floor);
  parameters.head(outputs_) = (above / kMedianNoise).array().log() / kLogNoiseSd;
}

void ProcessFamily::set_trend(Vector& parameters, const Matrix& coefficients) const {
  parameters(trend_) = coefficients.reshaped().cwiseQuotient(trend_sd_);
}

void ProcessFamily::set_delays(Vector& parameters, const Vector& delays) const {
  parameters.segment(delay_first_, delays.size()) = (delays - structure_.delays) / delay_sd_;
}

Vector ProcessFamily::noise_variance(const Vector& parameters) const {
  return structure_.noise_floor.array() + kMedianNoise * (kLogNoiseSd * parameters.head(outputs_).array()).exp();
}

Trend ProcessFamily::trend(const Vector& parameters) const {
  return {basis_, Vector(trend_sd_.cwiseProduct(parameters(trend_))).reshaped(basis_.size(), outputs_)};
}

Vector ProcessFamily::delays(const Vector& parameters) const {
  return structure_.delays + delay_sd_ * parameters.segment(delay_first_, structure_.delays.size());
}

void ProcessFamily::check(const Vector& parameters) const {
  if (parameters.size() == size()) return;
  throw InputError("the saved model is damaged: it has the wrong number of parameters");
}

Process ProcessFamily::at(const Vector& parameters) const {
  check(parameters);
  const auto tape = std::make_shared<Tape>();
  const Reals variables = tape->variables(Vector(parameters(free_)).head(taped_));
  Reals all(parameters.begin(), parameters.end()), shifts;
  for (Index k = 0; k < taped_; ++k) all[free_[k]] = variables[k];
  for (Index i = 0; i < structure_.delays.size(); ++i) {
    shifts.push_back(structure_.delays[i] + delay_sd_ * all[delay_first_ + i]);
  }
  Terms terms;
  for (int number = 0; auto& term : kernel_->terms({all.begin() + kernel_first_, all.end()}, shifts)) {
    if (!is_dropped(number++)) terms.push_back(std::move(term));
  }
  return {{axes_, outputs_, std::move(terms), tape, taped_}, noise_variance(parameters), trend(parameters)};
}

Vector ProcessFamily::chain_factors(const Vector& parameters) const {
  Vector factors(std::ssize(free_));
  factors << Vector::Ones(taped_), kLogNoiseSd * (noise_variance(parameters) - structure_.noise_floor), trend_sd_;
  return factors;
}

std::vector<std::string> ProcessFamily::limits_reached(const Vector& parameters) const {
  Vector own = parameters.tail(kernel_->size());
  for (Index i = 0; i < own.size(); ++i) {
    if (is_dropped(kernel_->owners()[i].term)) own[i] = NAN;
  }
  return kernel_->limits_reached(own);
}

}  // namespace ggpcm::learner
