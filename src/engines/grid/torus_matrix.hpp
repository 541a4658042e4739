#pragma once

#include "engines/grid/solver.hpp"
#include "engines/grid/spectrum.hpp"
#include "ggpcm/parallel/log.hpp"

namespace ggpcm::grid {

/// Calls attempt(spectrum), with more and more jitter in the noise, until it is true on every rank, and returns the
/// noise that served. Warns if there was jitter, and throws NumericalError if none is enough. Collective.
Vector with_spectrum(const Torus& torus, Log& log, const Covariance& covariance, const Vector& noise,
                     const std::function<bool(Spectrum&)>& attempt);

/// The covariance C of a periodic process, or its inverse Q, kept as blocks for many products.
class TorusMatrix {
 public:
  enum class Kind : std::uint8_t { covariance, precision, neither };  // the last is for draws alone

  /// Also draws the process, once for each generator. The torus must outlive it. Collective.
  TorusMatrix(const Torus& torus, Log& log, const Covariance& covariance, const Vector& noise, Kind kind,
              std::span<const Random> generators, const Interrupt& interrupted);

  [[nodiscard]] const Torus& torus() const { return torus_; }
  /// With any jitter.
  [[nodiscard]] const Vector& noise() const { return noise_; }
  /// log |C|
  [[nodiscard]] double log_determinant() const { return log_determinant_; }
  /// For each of the torus's batches.
  [[nodiscard]] const std::vector<Blocks>& blocks() const { return blocks_; }
  [[nodiscard]] Vector take_draw(Index number) { return std::move(draws_[number]); }

  /// In place. Collective.
  void multiply(Fields& fields) const;

 private:
  const Torus& torus_;
  Vector noise_;
  double log_determinant_ = 0;
  std::vector<Blocks> blocks_;
  Fields draws_;
};

}  // namespace ggpcm::grid
