#include "inference/process_family.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/ggpcm_kernel.hpp"

namespace ggpcm {
namespace {

// For standardised outputs, on axes of unit length.
constexpr double kNoiseFloor = 1e-8, kMedianNoise = 0.01, kLogNoiseSd = 4, kStartingNoise = 0.05;
constexpr double kCoefficientSd = 1, kSlopeSd = 2;

}  // namespace

ProcessFamily::ProcessFamily(const ModelSettings& settings, const Layout& layout, const Structure& structure)
    : outputs_(layout.outputs),
      basis_{settings.trend != "none", structure.linear ? layout.axes : 0, layout.covariates},
      trend_sd_(Vector::Constant(basis_.size(), kCoefficientSd)),
      kernel_first_(static_cast<Index>(outputs_) * (1 + basis_.size())),
      kernel_(structure.delays.size() > 0
                  ? make_delayed_ggpcm_kernel(settings.kernel, layout, structure.lines, structure.delays)
                  : make_kernel(settings.kernel, layout, structure.lines)) {
  trend_sd_.segment(basis_.constant ? 1 : 0, basis_.slopes).setConstant(kSlopeSd);
}

std::vector<Index> ProcessFamily::with_role(std::initializer_list<Role> roles) const {
  std::vector<Index> indices;
  for (Index i = 0; i < size(); ++i) {
    const Role role = i < kernel_first_ ? Role::centre : kernel_->roles()[i - kernel_first_];
    if (std::ranges::find(roles, role) != roles.end()) indices.push_back(i);
  }
  return indices;
}

Vector ProcessFamily::start() const {
  Vector parameters = Vector::Zero(size());
  parameters.head(outputs_).setConstant(std::log(kStartingNoise / kMedianNoise) / kLogNoiseSd);
  parameters.tail(kernel_->size()) = kernel_->start();
  return parameters;
}

std::vector<Index> ProcessFamily::places_of(const ProcessFamily& smaller) const {
  std::vector<Index> places(outputs_);
  std::iota(places.begin(), places.end(), 0);
  const int first_covariate = smaller.basis_.size() - smaller.basis_.covariates;
  for (int i = 0; i < outputs_; ++i) {
    for (int r = 0; r < smaller.basis_.size(); ++r) {
      const int skipped = r < first_covariate ? 0 : basis_.slopes - smaller.basis_.slopes;
      places.push_back(outputs_ + i * basis_.size() + r + skipped);
    }
  }
  for (Index k = 0; k < smaller.kernel_->size(); ++k) places.push_back(kernel_first_ + k);
  return places;
}

Vector ProcessFamily::extend(const ProcessFamily& smaller, const Vector& parameters) const {
  Vector extended = start();
  extended(places_of(smaller)) = parameters;
  return extended;
}

std::vector<Index> ProcessFamily::added_to(const ProcessFamily& smaller) const {
  const std::vector<Index> old = places_of(smaller);
  std::vector<Index> added = with_role({Role::centre});
  std::erase_if(added, [&](Index i) { return std::ranges::binary_search(old, i); });
  return added;
}

Vector ProcessFamily::noise_variance(const Vector& parameters) const {
  return kNoiseFloor + kMedianNoise * (kLogNoiseSd * parameters.head(outputs_).array()).exp();
}

Process ProcessFamily::at(const Vector& parameters, Detail detail) const {
  if (parameters.size() != size())
    throw InputError("the saved model is damaged: it has the wrong number of parameters");
  const Eigen::Map<const Matrix> trend(parameters.data() + outputs_, basis_.size(), outputs_);
  return {kernel_->at(kernel_part(parameters), detail),
          noise_variance(parameters),
          {basis_, trend_sd_.asDiagonal() * trend}};
}

Vector ProcessFamily::gradient(const Vector& parameters, const Likelihood& likelihood) const {
  Vector result(size());
  result.head(outputs_) =
      kLogNoiseSd * (noise_variance(parameters).array() - kNoiseFloor) * likelihood.by_noise.array();
  Eigen::Map<Matrix>(result.data() + outputs_, basis_.size(), outputs_) = trend_sd_.asDiagonal() * likelihood.by_trend;
  result.tail(kernel_->size()) = likelihood.by_kernel;
  return result;
}

}  // namespace ggpcm
