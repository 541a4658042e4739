#pragma once

#include <array>
#include <vector>

#include "ggpcm/data/observations.hpp"

namespace ggpcm {

/// The rows or the columns of a covariance matrix: each is one output at one point. Entries added one after another at
/// the same point share their kernel evaluations, so keep them together.
class Entries {
 public:
  explicit Entries(int axes) : axes_(axes) {}
  void clear();
  void add(const double* x, int output);
  [[nodiscard]] Index size() const { return std::ssize(outputs_); }
  [[nodiscard]] int output(Index entry) const { return outputs_[entry]; }

 private:
  friend class Gram;
  friend class GaussianTerms;
  [[nodiscard]] Index points() const { return std::ssize(first_entry_) - 1; }
  int axes_;
  std::array<std::vector<double>, kMaxAxes> coordinates_;  // of each point, axis by axis
  std::vector<int> first_entry_ = {0};                     // of each point, and one past the last
  std::vector<int> outputs_, point_of_entry_;
};

inline void Entries::clear() {
  for (auto& axis : coordinates_) axis.clear();
  first_entry_.assign(1, 0);
  outputs_.clear();
  point_of_entry_.clear();
}

inline void Entries::add(const double* x, int output) {
  bool same_point = !outputs_.empty();
  for (int a = 0; a < axes_ && same_point; ++a) same_point = coordinates_[a].back() == x[a];
  if (!same_point) {
    for (int a = 0; a < axes_; ++a) coordinates_[a].push_back(x[a]);
    first_entry_.push_back(first_entry_.back());
  }
  ++first_entry_.back();
  outputs_.push_back(output);
  point_of_entry_.push_back(static_cast<int>(points()) - 1);
}

}  // namespace ggpcm
