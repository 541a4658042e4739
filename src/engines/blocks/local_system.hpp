#pragma once

#include <vector>

#include "engines/blocks/halo.hpp"
#include "engines/gram.hpp"
#include "ggpcm/engines/blocks.hpp"

namespace ggpcm {

/// The entries in the lower triangles of the systems for so many values.
[[nodiscard]] inline double entries_in_blocks(Index values, const BlockSettings& settings) {
  const auto order = static_cast<double>(std::min<Index>(values, settings.neighbours + settings.block_size));
  return static_cast<double>(values) / settings.block_size * order * order / 2;
}

/// The Gaussian of a few values: some neighbours, then a block. It is reused from block to block.
class LocalSystem {
 public:
  LocalSystem(const Layout& layout, bool on_lattice) : gram_(layout, on_lattice), entries_(layout.axes) {}

  /// The process must stay alive. `entries` is about how many entries of matrices all ranks will need from it: if they
  /// are many, the covariance is interpolated, with an error far below the noise.
  void reset(const Process& process, double entries = 0);
  /// Builds and factorises K = L L^T. If bounded jitter cannot rescue it, returns false, and report will throw.
  [[nodiscard]] bool factorise(const Halo& halo, const std::vector<int>& neighbours, const Block& block = {});
  /// Warns of the largest jitter used on any rank, or throws NumericalError. Collective.
  void report(const Communicator& comm, Log& log);

  [[nodiscard]] Index size() const { return std::ssize(ids_); }
  [[nodiscard]] const std::vector<int>& ids() const { return ids_; }
  [[nodiscard]] const Entries& entries() const { return entries_; }
  [[nodiscard]] Gram& gram() { return gram_; }
  [[nodiscard]] Eigen::Map<const Matrix> factor() const { return {factor_.data(), size(), size()}; }
  /// z = L^-1 (y - trend)
  [[nodiscard]] Vector whitened() const;

  /// log p(block | neighbours)
  [[nodiscard]] double log_density(const Vector& z) const;
  /// Its derivative in the mean of each value, for each column.
  [[nodiscard]] Matrix by_mean(Matrix z) const;
  /// Adds `weight` times its gradient: for noise and trend to `sum`, and for the kernel to gram().
  void add_gradient(const Vector& z, double weight, Likelihood& sum);
  /// The same for a random score, whose covariance is weight^2 times the expected information.
  void add_score(const Random& random, double weight, Likelihood& sum);

 private:
  /// Adds the derivative of sum(g * K) + by_mean . trend, where g is the lower triangle in weights_.
  void pull(const Vector& by_mean, Likelihood& sum);

  Gram gram_;
  Entries entries_;
  const Process* process_ = nullptr;
  const Halo* halo_ = nullptr;
  std::vector<int> ids_;
  Index block_size_ = 0;
  Vector factor_, weights_;  // storage for two square matrices
  double jitter_ = 0;
};

}  // namespace ggpcm
