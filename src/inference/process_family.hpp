#pragma once

#include <memory>
#include <vector>

#include "ggpcm/inference/model.hpp"

namespace ggpcm {

/// The discrete choices that a fit makes.
struct Structure {
  std::vector<SpectralLine> lines;
  bool linear = false;
  Vector delays;  ///< where each output's delay starts; empty for none
};

/// Maps standard normal parameters to a process. They are each output's noise, the trend, then the kernel's own.
class ProcessFamily {
 public:
  ProcessFamily(const ModelSettings& settings, const Layout& layout, const Structure& structure);

  [[nodiscard]] Index size() const { return kernel_first_ + kernel_->size(); }
  [[nodiscard]] const Kernel& kernel() const { return *kernel_; }
  [[nodiscard]] Vector kernel_part(const Vector& parameters) const { return parameters.tail(kernel_->size()); }
  /// The indices of the parameters that have any of these roles. Noise and trend belong to the centre.
  [[nodiscard]] std::vector<Index> with_role(std::initializer_list<Role> roles) const;

  [[nodiscard]] Vector start() const;
  /// The start, overwritten by the parameters of a family with fewer lines, no slopes, or neither delays nor lines.
  [[nodiscard]] Vector extend(const ProcessFamily& smaller, const Vector& parameters) const;
  /// Where the parameters of such a family lie among these.
  [[nodiscard]] std::vector<Index> places_of(const ProcessFamily& smaller) const;
  /// The indices that `extend` leaves at their start.
  [[nodiscard]] std::vector<Index> added_to(const ProcessFamily& smaller) const;

  [[nodiscard]] Process at(const Vector& parameters, Detail detail) const;
  [[nodiscard]] Vector noise_variance(const Vector& parameters) const;
  /// The gradient in the parameters of a likelihood of at(parameters).
  [[nodiscard]] Vector gradient(const Vector& parameters, const Likelihood& likelihood) const;

 private:
  int outputs_;
  TrendBasis basis_;
  Vector trend_sd_;  // per regressor
  Index kernel_first_;
  std::shared_ptr<const Kernel> kernel_;
};

}  // namespace ggpcm
