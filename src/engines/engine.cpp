#include "ggpcm/engines/engine.hpp"

namespace ggpcm {

Likelihood::Likelihood(const Process& process)
    : by_kernel(Vector::Zero(process.covariance.parameters())),
      by_noise(Vector::Zero(process.covariance.outputs())),
      by_trend(Matrix::Zero(process.trend.basis.size(), process.covariance.outputs())) {}

Vector Likelihood::gradient() const {
  Vector all(by_kernel.size() + by_noise.size() + by_trend.size());
  all << by_kernel, by_noise, by_trend.reshaped();
  return all;
}

void Likelihood::sum_over(const Communicator& comm) {
  Vector all(2 + by_kernel.size() + by_noise.size() + by_trend.size());
  all << value, gradient(), static_cast<double>(values);
  comm.sum_in_place(elements(all));
  value = all[0];
  by_kernel = all.segment(1, by_kernel.size());
  by_noise = all.segment(1 + by_kernel.size(), by_noise.size());
  by_trend.reshaped() = all.segment(1 + by_kernel.size() + by_noise.size(), by_trend.size());
  values = static_cast<Index>(all[all.size() - 1]);
}

}  // namespace ggpcm
