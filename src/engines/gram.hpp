#pragma once

#include <array>
#include <vector>

#include "engines/lag_table.hpp"
#include "ggpcm/data/layout.hpp"
#include "ggpcm/kernels/covariance.hpp"

namespace ggpcm {

/// The rows or the columns of a covariance matrix: each is one output at one point. Entries added one after another at
/// the same point share their kernel evaluations, so keep them together.
class Entries {
 public:
  explicit Entries(int axes) : axes_(axes) {}
  void clear();
  void add(const double* x, int output);
  [[nodiscard]] Index size() const { return std::ssize(outputs_); }

 private:
  friend class Gram;
  [[nodiscard]] Index points() const { return std::ssize(first_entry_) - 1; }
  int axes_;
  std::array<std::vector<double>, kMaxAxes> coordinates_;  // of each point, axis by axis
  std::vector<int> first_entry_ = {0};                     // of each point, and one past the last
  std::vector<int> outputs_, point_of_entry_;
};

/// Builds covariance matrices, without noise, and runs their reverse pass. When the points lie on a lattice, each
/// distinct lag is evaluated and pulled back only once between two calls of reset.
class Gram {
 public:
  /// Pass on_lattice only if every point that will be used lies on the layout's lattice, continued without end.
  Gram(const Layout& layout, bool on_lattice);

  /// Starts afresh with a covariance, which must stay alive. Off a lattice, on one or two axes, a positive tolerance
  /// lets it interpolate the covariance to within that much (LagTable).
  void reset(const Covariance& covariance, double tolerance = 0);

  /// out(a, b) = cov(rows[a], columns[b])
  void fill(const Entries& rows, const Entries& columns, MatrixRef out);
  /// The lower triangle alone.
  void fill_lower(const Entries& entries, MatrixRef out);

  /// Adds the derivative of sum_ab weights(a, b) out(a, b).
  void pull(const Entries& rows, const Entries& columns, const ConstMatrixRef& weights);
  /// The same for a whole symmetric matrix, whose symmetric weights are given by their lower triangle.
  void pull_symmetric(const Entries& entries, const ConstMatrixRef& weights);
  /// The gradient in the kernel's parameters of all that was pulled since reset or the last call.
  [[nodiscard]] Vector take_gradient();

 private:
  /// The pairs of points that the columns' points in `points` make with the rows' points.
  struct Panel {
    const Entries& rows;
    const Entries& columns;
    bool lower;
    Range points;
    [[nodiscard]] Index first_row_point(Index column_point) const { return lower ? column_point : 0; }
  };
  template <class Visit>
  void for_each_panel(const Entries& rows, const Entries& columns, bool lower, Visit visit);
  template <class Visit>
  void for_each_entry(const Panel& panel, Visit visit) const;
  template <class Visit>
  void for_each_output_pair(const Entries& rows, const Entries& columns, bool lower, Visit visit);
  [[nodiscard]] bool shares_few_points(const Entries& rows, const Entries& columns) const;
  void locate(const Panel& panel);
  void locate_on_lattice(const Panel& panel);
  void fill(const Entries& rows, const Entries& columns, bool lower, MatrixRef& out);
  void pull(const Entries& rows, const Entries& columns, bool lower, const ConstMatrixRef& weights);
  /// Calls use(the table, or else the covariance).
  template <class Use>
  void with_kernel(Use use) {
    tabulated_ ? use(table_) : use(*covariance_);
  }
  void make_room(Index slots);
  void flush_weights();
  void forget_lags();

  const Covariance* covariance_ = nullptr;
  int axes_, pairs_;
  Vector spacing_;
  LagTable table_;
  bool tabulated_ = false;
  // A slot is a row of lags_, values_ and weights_. slot_of_pair_ gives it for each pair of points of a panel.
  Matrix lags_, values_, weights_;
  Index slots_ = 0, evaluated_ = 0;
  bool weighted_ = false;
  std::vector<int> slot_of_pair_;
  Vector adjoint_;
  // On a lattice: a box of whole-number lags that remembers their slots.
  Vector origin_, step_;
  std::vector<Index> box_half_width_;
  std::vector<int> slot_of_cell_;
  std::vector<Index> used_cells_;
};

}  // namespace ggpcm
