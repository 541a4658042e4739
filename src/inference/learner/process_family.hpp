#pragma once

#include "ggpcm/inference/model.hpp"
#include "inference/learner/candidate.hpp"

namespace ggpcm::learner {

/// Maps standard normal parameters to a process. They are each output's noise, the trend with its slopes, each output's
/// delay, then the kernel's own. Every structure has them all, and says which are free; only lines add more.
class ProcessFamily {
 public:
  ProcessFamily(const ModelSettings& settings, const Layout& layout, Structure structure);

  [[nodiscard]] Index size() const { return kernel_first_ + kernel_->size(); }
  [[nodiscard]] const Structure& structure() const { return structure_; }
  [[nodiscard]] const Kernel& kernel() const { return *kernel_; }
  [[nodiscard]] Index kernel_first() const { return kernel_first_; }
  /// The parameters that are learned, in the order of Likelihood::gradient.
  [[nodiscard]] const std::vector<Index>& free() const { return free_; }
  [[nodiscard]] Role role(Index parameter) const;
  [[nodiscard]] Owner owner(Index parameter) const;
  /// The terms that own parameters of this role, and are not dropped.
  [[nodiscard]] std::vector<int> terms_with(Role role) const;
  /// Where the free parameters lie that another family lacks or holds.
  [[nodiscard]] std::vector<Index> places_beyond(const ProcessFamily& other) const;
  /// Where the free parameters of one term and role lie.
  [[nodiscard]] std::vector<Index> places_of(int term, Role role) const;

  /// For outputs with these correlations. It continues `known`, the parameters of a family with fewer lines.
  [[nodiscard]] Vector start(const Matrix& correlations, const Vector& known = {}) const;
  /// As Kernel::rebalanced.
  [[nodiscard]] Vector rebalanced(Vector parameters, double determined) const;
  void set_noise(Vector& parameters, const Vector& variance) const;
  void set_trend(Vector& parameters, const Matrix& coefficients) const;
  void set_delays(Vector& parameters, const Vector& delays) const;

  /// Throws InputError unless the parameters are of this family's size.
  void check(const Vector& parameters) const;
  [[nodiscard]] Process at(const Vector& parameters) const;
  [[nodiscard]] Vector noise_variance(const Vector& parameters) const;
  [[nodiscard]] Trend trend(const Vector& parameters) const;
  [[nodiscard]] Vector delays(const Vector& parameters) const;
  [[nodiscard]] double delay_sd() const { return delay_sd_; }
  /// Times Likelihood::gradient of at(parameters), this is the gradient in the free parameters.
  [[nodiscard]] Vector chain_factors(const Vector& parameters) const;
  [[nodiscard]] std::vector<std::string> limits_reached(const Vector& parameters) const;

 private:
  [[nodiscard]] bool is_dropped(int term) const { return std::ranges::count(structure_.dropped, term) > 0; }

  Structure structure_;
  int outputs_, axes_;
  TrendBasis basis_;
  Index delay_first_, kernel_first_;
  double delay_sd_;
  std::shared_ptr<const Kernel> kernel_;
  std::vector<Index> free_, trend_;  // trend_ has the basis's coefficients, output after output
  Index taped_ = 0;                  // how many of the free parameters the covariance depends on
  Vector trend_sd_;
};

}  // namespace ggpcm::learner
