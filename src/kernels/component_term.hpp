#pragma once

#include "ggpcm/kernels/bump_term.hpp"

namespace ggpcm {

/// The filter term with the taps C_m = B F_m, and a bump of its own for each output.
struct MixedFilter {
  Taps mixing;    ///< B: N x M, at one point; complex with a carrier
  Taps filter;    ///< F_m: M x M; with no entries it is the identity, at one point
  Reals own;      ///< per output, the standard deviation of its own bump; or empty
  Reals map;      ///< as in Bumps
  Reals carrier;  ///< as in Bumps
  Reals delays;   ///< as in Bumps
};

/// Such a term, which keeps its factors so that an engine can work with them in place of the N^2 pairs.
class ComponentTerm : public Term {
 public:
  /// The values of a MixedFilter, or derivatives in them, with real parts + i imaginary parts.
  struct Factors {
    ComplexMatrix mixing;  ///< N x M
    ComplexMatrix filter;  ///< M x (M points): F_m, side by side; the identity if there is no filter
    Vector own;
    Matrix map;
    Vector carrier, delays;
  };

  [[nodiscard]] const Factors& factors() const { return factors_; }
  /// Of the filter, per axis.
  [[nodiscard]] const std::vector<int>& half_width() const { return half_width_; }
  /// Adds derivatives in the factors to those in the term's coefficients.
  void add_factor_adjoint(const Factors& by, Eigen::Ref<Vector> adjoint) const;

  [[nodiscard]] const Reals& coefficients() const final { return coefficients_; }
  [[nodiscard]] Matrix filters(const ConstMatrixRef& points) const final;

 protected:
  /// `others` are further coefficients, which come before the factors.
  ComponentTerm(const MixedFilter& component, Reals others);
  /// Zeros of the right shapes. A filter that was not given has no columns.
  [[nodiscard]] Factors zero_factors() const;

 private:
  Factors factors_;
  std::vector<int> half_width_;
  bool has_filter_;
  Index first_factor_;
  Reals coefficients_;
};

/// A ComponentTerm. With many more outputs than latents, nothing in it or on the tape is of size N^2.
[[nodiscard]] std::shared_ptr<const Term> make_component_term(const MixedFilter& component);

}  // namespace ggpcm
