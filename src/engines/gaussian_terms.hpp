#pragma once

#include <optional>
#include <vector>

#include "engines/entries.hpp"
#include "ggpcm/kernels/covariance.hpp"
#include "linalg/pack.hpp"

namespace ggpcm {

/// Stands in for the terms of a covariance that have the form K_ik(r) = A_ik exp(-|U r|^2 / 2), as a rung without a
/// filter has. It works from the points, with no list of lags, and takes one exponential for all outputs at a point.
///
/// The reverse pass of such a term needs only sum w exp(.) for each pair of outputs, and sum w K r r^T. A few weighted
/// lags with the same sums then go through the term's own reverse pass.
class GaussianTerms {
 public:
  /// Takes the terms whose values and derivatives have that form at a few trial lags. The covariance must stay alive.
  void reset(const Covariance& covariance);
  void clear() { gaussians_.clear(); }
  [[nodiscard]] Index size() const { return std::ssize(gaussians_); }
  /// The terms that it did not take.
  [[nodiscard]] Terms others() const;

  /// Two lists of entries, of which `lower` takes the lower triangle. Kept exponentials serve the pulls after a fill.
  struct Pairing {
    const Entries& rows;
    const Entries& columns;
    bool lower = false, kept = false;
  };
  /// Whether those of a lower triangle are few enough to keep.
  [[nodiscard]] bool can_keep(const Entries& entries) const;
  /// As in Gram, but adds to `out` if asked.
  void fill(const Pairing& pairing, bool add, MatrixRef& out);
  void pull(const Pairing& pairing, const ConstMatrixRef& weights);
  /// The whole covariance's adjoint of what was pulled since the last call, given that of the others.
  [[nodiscard]] Vector take_adjoint(const Vector& of_others);

 private:
  static constexpr int kMoments = kMaxAxes * (kMaxAxes + 1) / 2;
  struct Gaussian {
    const Term* term;
    Matrix heights, map;                   // A and U
    Matrix lags;                           // U^-1 (e_a + e_b) for each moment (a, b), with e_a once if a = b
    Index row = 0, column = 0;             // of the largest height
    Matrix by_heights;                     // sum w exp(.)
    std::array<Pack, kMoments> moments{};  // sum w K r_a r_b for b <= a, still to be summed over the lanes
  };
  /// A pack of rows, and the columns that it meets.
  struct Strip {
    Index first, count;
    Index columns, points, padded_points;
    std::array<int, kPack> outputs;
    bool consecutive_outputs;
    std::array<Pack, kMaxAxes> x;
  };

  [[nodiscard]] static std::optional<Gaussian> recognise(const Term& term, int axes, int outputs);
  /// Moves the sums into the term's adjoint.
  static void flush(Gaussian& gaussian, Eigen::Ref<Vector> adjoint);

  /// Calls visit<axes>(strip, its exponentials by term and then point), which are computed unless they are `known`.
  template <class Visit>
  void for_each_strip(const Pairing& pairing, bool known, Visit visit);
  [[nodiscard]] Strip strip_at(const Pairing& pairing, Index first) const;
  void map_columns(const Entries& columns);
  void gather_heights(const Strip& strip);
  template <int kAxes>
  void exponentials(const Strip& strip, Index term, Pack* out) const;
  template <int kAxes, bool kOneEntry>
  void pull_strip(const Entries& columns, const Strip& strip, Index term, const Pack* shape);

  const Covariance* covariance_ = nullptr;
  int axes_ = 1, outputs_ = 1;
  std::vector<Gaussian> gaussians_;
  std::array<double, kMaxAxes> origin_{};
  Index mapped_points_ = 0;
  Matrix mapped_;  // (point fastest, then axis) x terms: the columns' U (x - origin), scaled for powers of two
  // Of a strip: heights by term and the column's output, the weights on one term's, and the weights of the columns.
  std::vector<Pack> heights_, by_heights_, weights_;
  std::vector<Pack> shapes_;
};

}  // namespace ggpcm
