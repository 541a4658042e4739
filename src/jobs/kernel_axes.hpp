#pragma once

#include <string>
#include <vector>

#include "ggpcm/data/scaling.hpp"
#include "ggpcm/io/array_file.hpp"
#include "ggpcm/kernels/covariance.hpp"

namespace ggpcm {

/// A grid of lags or of frequencies.
struct KernelGrid {
  std::vector<std::string> dimensions;
  std::vector<Index> shape;
  std::vector<NamedArray> coordinates;  ///< in the data's units
  Matrix points;                        ///< in working units, a row each, last dimension fastest
};

/// The directions along which a kernel is shown: the inputs that vary. On the sphere, the longitude and the latitude
/// stand for east and north, in degrees of arc, in the tangent plane at the middle of the data.
class KernelAxes {
 public:
  /// Tables that are streamed may be larger than those held in memory.
  enum class Use : std::uint8_t { held, streamed };
  KernelAxes(const Scaling& scaling, const Schema& schema, const Layout& layout, Use use = Use::held);

  /// Ranges are "INPUT=start:stop:step", with the names optional if all are given in order. An input without one gets
  /// lags at about the data's spacing out to where `covariance` has decayed, or frequencies up to the Nyquist limit.
  [[nodiscard]] KernelGrid lags(const std::vector<std::string>& ranges, const Covariance& covariance) const;
  [[nodiscard]] KernelGrid frequencies(const std::vector<std::string>& ranges) const;

  [[nodiscard]] const std::vector<Column>& inputs() const { return inputs_; }
  /// From working lags to the data's units, both in columns.
  [[nodiscard]] Matrix to_data(const Matrix& lags) const;
  /// Multiplies a working spectral density to give one per unit of frequency in the data's units.
  [[nodiscard]] double density_factor() const { return scales_.prod(); }

 private:
  /// A per-axis working length as a length along one of the inputs, in its units.
  [[nodiscard]] double along(Index input, const Vector& lengths) const;
  [[nodiscard]] KernelGrid grid(const std::string& name, const std::vector<std::string>& ranges,
                                std::vector<std::vector<double>> values, const Matrix& to_working) const;
  [[nodiscard]] Index points_per_side() const;

  const Layout& layout_;
  bool streamed_;
  std::vector<Column> inputs_;
  Matrix directions_;  // working axes x inputs, orthonormal
  Vector scales_;      // per working axis
};

}  // namespace ggpcm
