#pragma once

#include <vector>

#include "engines/gram.hpp"
#include "ggpcm/engines/blocks.hpp"
#include "linalg/packed.hpp"

namespace ggpcm {

/// The entries in the lower triangles of the systems for so many values.
[[nodiscard]] inline double entries_in_blocks(Index values, const BlockSettings& settings) {
  const auto order = static_cast<double>(std::min<Index>(values, settings.neighbours + settings.block_size));
  return static_cast<double>(values) / settings.block_size * order * order / 2;
}

/// Readies a table, with an error far below the noise, if `entries` entries of matrices on all ranks repay it. Returns
/// it, or else null.
[[nodiscard]] LagTable* table_for(const Process& process, const Layout& layout, double entries, LagTable& table);

/// The Gaussian of a few entries: some neighbours, then a block. It is reused from block to block. Sets of values at
/// the entries are the rows of a matrix.
class LocalSystem {
 public:
  LocalSystem(const Layout& layout, bool on_lattice) : gram_(layout, on_lattice), entries_(layout.axes) {}

  /// The process and the table must stay alive.
  void reset(const Process& process, Gram::Use use = Gram::Use::values, LagTable* table = nullptr);
  void clear();
  void add(const double* x, int output, double known_noise);
  /// Builds and factorises K = L L^T, with the last entries as the block. If bounded jitter cannot rescue it, returns
  /// false, and report will throw.
  [[nodiscard]] bool factorise(Index block_size);
  /// Warns of the largest jitter used on any rank, or throws NumericalError. Collective.
  void report(const Communicator& comm, Log& log);
  void forget_jitter() { jitter_ = 0; }

  [[nodiscard]] const Process& process() const { return *process_; }
  [[nodiscard]] Index size() const { return entries_.size(); }
  [[nodiscard]] Index neighbours() const { return size() - block_size_; }
  [[nodiscard]] const Entries& entries() const { return entries_; }
  [[nodiscard]] Gram& gram() { return gram_; }
  [[nodiscard]] const PackedMatrix& factor() const { return factor_; }

  /// The sum over the rows of log p(block | neighbours), from z = L^-1 (y - trend). The neighbours' own z are the first
  /// columns of `given`, which is `z` itself unless absent values were filled in.
  [[nodiscard]] double log_density(const PackedMatrix& z, const PackedMatrix& given) const;
  /// Adds `weight` times its derivative in K to weights(), and leaves that in the means in by_mean.
  void add_weights(const PackedMatrix& z, const PackedMatrix& given, double weight);
  /// Draws random scores, whose covariance is the expected information, and leaves their part for the means in by_mean.
  void draw_scores(const Random& random, Index count);
  /// Sets weights() to the rest of one of them.
  void set_weights_of_score(Index score);
  [[nodiscard]] double by_mean(Index row, Index entry) const { return sides_(row, entry); }
  /// A lower triangle.
  [[nodiscard]] PackedMatrix& weights() { return weights_; }
  /// Adds the derivative of sum(weights() * K): for the noise to `sum`, and for the kernel to gram().
  void pull(Likelihood& sum);

 private:
  Gram gram_;
  Entries entries_;
  const Process* process_ = nullptr;
  std::vector<double> noise_;
  Index block_size_ = 0;
  PackedMatrix factor_, sides_, left_, right_, weights_;
  bool has_weights_ = false;
  double jitter_ = 0;
};

}  // namespace ggpcm
