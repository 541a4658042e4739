// Appendix I of Bruinsma (2016), evaluated as written, with its misprints corrected: any inducing points, dense
// matrices, one point at a time. It shares no code with the fast path, and is the reference that tests and the
// benchmark hold it to.
#pragma once

#include <vector>

#include "ggpcm/linalg/matrix.hpp"

namespace ggpcm::mean_field {

/// The model, and q over the inducing variables u_H = H(T) and u_x = (exp(-omega t^2) * x)(Z).
struct DirectModel {
  int outputs = 1;
  int latents = 1;
  double s2 = 1;
  Vector alpha, gamma, omega;             ///< per axis
  Matrix filter_points;                   ///< T: points x axes
  Matrix excitation_points;               ///< Z: points x axes
  std::vector<Vector> filter_mean;        ///< for pair (i, j) at i M + j
  std::vector<Matrix> filter_covariance;  ///< likewise
  Vector excitation_mean;                 ///< of the M excitations, one after another
  Matrix excitation_covariance;           ///< likewise; block diagonal in the thesis

  [[nodiscard]] Matrix filter_prior() const;      ///< Kh
  [[nodiscard]] Matrix excitation_prior() const;  ///< Kx
};

class DirectEvaluator {
 public:
  explicit DirectEvaluator(DirectModel model);

  /// E f_i(t), for every i.
  [[nodiscard]] Vector mean(const Vector& t) const;
  /// E f_i(t1) f_k(t2)
  [[nodiscard]] Matrix second_moment(const Vector& t1, const Vector& t2) const;
  /// `y` is points x outputs, and NaN where unobserved; `noise_variance` has the same shape.
  [[nodiscard]] double expected_log_likelihood(const Matrix& points, const Matrix& y,
                                               const Matrix& noise_variance) const;
  [[nodiscard]] double kl_filters() const;
  [[nodiscard]] double kl_excitations() const;

 private:
  [[nodiscard]] Matrix integral_l(const Vector& t) const;
  [[nodiscard]] double integral_1(const Vector& lag) const;
  [[nodiscard]] Matrix integral_2(const Vector& t1, const Vector& t2) const;
  [[nodiscard]] Matrix integral_3(const Vector& lag) const;

  DirectModel model_;
  Eigen::ArrayXd b_, rho_;
  Vector heights_;              // s2 d_m
  std::vector<Vector> a_;       // Kh^-1 mu_h
  std::vector<Matrix> shrink_;  // Kh^-1 Sigma Kh^-1 - Kh^-1
  Vector g_;                    // Kx^-1 mu_x
  Matrix mx_;                   // E[g g^T] - Kx^-1, over all the excitations
};

}  // namespace ggpcm::mean_field
