#pragma once

#include "ggpcm/linalg/matrix.hpp"

namespace ggpcm {

/// The regressors of each output's mean, in this order: 1, the inputs, the covariates.
struct TrendBasis {
  bool constant = false;
  int slopes = 0;  ///< 0, or the number of axes
  int covariates = 0;

  [[nodiscard]] int size() const { return (constant ? 1 : 0) + slopes + covariates; }
  [[nodiscard]] double regressor(int k, const double* x, const double* covariate_values) const {
    if (constant && k-- == 0) return 1;
    return k < slopes ? x[k] : covariate_values[k - slopes];
  }
};

/// The mean of every output.
struct Trend {
  TrendBasis basis;
  Matrix coefficients;  ///< regressors x outputs

  [[nodiscard]] double at(int output, const double* x, const double* covariate_values) const {
    double mean = 0;
    for (int k = 0; k < basis.size(); ++k) mean += coefficients(k, output) * basis.regressor(k, x, covariate_values);
    return mean;
  }
};

}  // namespace ggpcm
