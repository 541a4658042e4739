#include "ggpcm/engines/engine.hpp"

namespace ggpcm {

Likelihood::Likelihood(const Process& process)
    : by_kernel(Vector::Zero(process.covariance.parameters())),
      by_noise(Vector::Zero(process.covariance.outputs())),
      by_trend(Matrix::Zero(process.trend.basis.size(), process.covariance.outputs())) {}

void Likelihood::sum_over(const Communicator& comm) {
  Vector all(1 + by_kernel.size() + by_noise.size() + by_trend.size());
  all << value, by_kernel, by_noise, by_trend.reshaped();
  comm.sum_in_place(elements(all));
  value = all[0];
  by_kernel = all.segment(1, by_kernel.size());
  by_noise = all.segment(1 + by_kernel.size(), by_noise.size());
  by_trend.reshaped() = all.tail(by_trend.size());
}

}  // namespace ggpcm
