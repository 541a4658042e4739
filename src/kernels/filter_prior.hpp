// The decaying exponentiated-quadratic prior of a filter (Bruinsma 2016, section 3.3.1),
//   k_h(t, t') = sigma^2 exp(-t^T A t - t'^T A t' - (t - t')^T Gamma (t - t')),
// and the Approximate Kernel Model (Model 6) that follows from it.
#pragma once

#include <vector>

#include "ggpcm/kernels/bump_term.hpp"

namespace ggpcm {

/// Coordinates v = map t in which Gamma = I / 2 and A = diag(alpha).
struct PrincipalAxes {
  Matrix map;
  Vector alpha;
};
/// Throws InputError unless both matrices are symmetric positive definite.
[[nodiscard]] PrincipalAxes principal_axes(const Matrix& decay, const Matrix& roughness);

/// One axis of a diagonal prior, with inducing points at step (-half_width..half_width).
struct FilterAxis {
  double alpha = 1;
  double gamma = 1;
  double step = 1;
  int half_width = 0;
  double excitation = 0;  ///< the excitation's kernel is the normal density with this deviation; 0 for white noise

  /// The distance between the kernel's bumps, in their widths.
  [[nodiscard]] double spacing() const;
};

/// K(r) = E[ integral H(t + r) H(t)^T dt | H(T) ]. With b = alpha + gamma, the mean of a filter given H(T) is a sum of
/// bumps exp(-b (t - gamma T_m / b)^2), and its variance leaves the residual M (I1(r) - <Kh^-1, I3(r)>) on the
/// diagonal. A coloured excitation is its Gaussian root convolved with white noise (Appendix G), which widens every
/// bump.
class ApproximateKernel {
 public:
  explicit ApproximateKernel(std::vector<FilterAxis> axes);

  [[nodiscard]] Index points() const { return colour_.rows(); }
  /// The prior mean of K_ii(0) for one excitation and sigma = 1.
  [[nodiscard]] double prior_variance() const { return prior_variance_; }
  /// The output variance for one excitation and sigma = 1, less the residual, if only the middle normal is 1.
  [[nodiscard]] double central_variance() const;

  /// The kernel in v = map r. `normals` holds z_ij(m) at i + N (j + M m), first axis fastest, where
  /// H_ij(T) = sigma diag(exp(-alpha T^2)) R^(1/2) z_ij, with the symmetric root of R = exp(-gamma (T - T')^2).
  [[nodiscard]] Terms terms(const Reals& map, Real sigma, std::span<const Real> normals, int outputs) const;

 private:
  std::vector<FilterAxis> axes_;
  Matrix colour_;     // from normals to taps
  Vector explained_;  // <Kh^-1, I3> as the heights of bumps
  Vector bump_rate_;  // per axis, the inverse widths of the bumps and of I1
  Vector prior_rate_;
  double prior_variance_ = 1;
};

}  // namespace ggpcm
