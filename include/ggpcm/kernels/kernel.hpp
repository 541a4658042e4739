#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ggpcm/data/layout.hpp"
#include "ggpcm/kernels/covariance.hpp"
#include "ggpcm/kernels/state_space.hpp"

namespace ggpcm {

/// The user's choices for a kernel. Zero or empty asks for a default from the data. Lengths are in working units and
/// are given once for every axis, or once for each.
struct KernelSettings {
  std::string name = "ggpcm";
  int latents = 0;                 ///< M, the number of excitations
  int components = 0;              ///< rungs of the ladder, or terms of a mixture
  std::vector<double> window;      ///< half the length of a filter
  std::vector<double> scale;       ///< the shortest length scale
  std::vector<int> filter_points;  ///< lattice points of a filter along an axis; odd
  std::string profile;             ///< matern12, matern32, matern52 or eq
  int order = 0;                   ///< of the differential equation of `lfm`
  int depth = 2;                   ///< of `deep`
  int max_carriers = 6;            ///< the most spectral lines to look for
  /// The correlation length of a coloured excitation, for `akm` and `state-space`.
  std::vector<double> excitation;
  /// A and Gamma (axes x axes) of the filter prior of `akm`, in place of window and scale.
  Matrix filter_decay, filter_roughness;
  /// Of `state-space`: one system or, for sampling only, one at each of `system_times`.
  std::vector<StateSpace> systems;
  std::vector<double> system_times;
};

/// A peak of the spectrum, found in the data.
struct SpectralLine {
  Vector frequency;  ///< per axis, in cycles per working unit
  Vector length;     ///< per axis, the lag over which it stays coherent
  double variance = 0.1;
};

/// When a parameter is fitted.
enum class Role : std::uint8_t {
  centre,  ///< from the first stage
  filter,  ///< held at 0 while the centre is fitted
  spread,  ///< scales other parameters, so it has no mode: held at its start except under a variational posterior
};

/// The centre is the kernel with every filter parameter at 0, in a form that may be much cheaper.
enum class Detail : std::uint8_t { centre, full };

/// What a parameter belongs to; -1 where it is shared.
struct Owner {
  int term = -1;  ///< a term that has parameters of its own may be left out of the covariance
  int output = -1;
};

/// A family of covariances. Every parameter has the prior N(0, 1); the kernel maps it to its own scale and bounds.
class Kernel {
 public:
  virtual ~Kernel() = default;

  [[nodiscard]] Index size() const { return std::ssize(roles_); }
  [[nodiscard]] const std::vector<Role>& roles() const { return roles_; }
  [[nodiscard]] const std::vector<Owner>& owners() const { return owners_; }
  /// A starting point for standardised outputs.
  [[nodiscard]] Vector start() const;
  /// The same for outputs with these correlations.
  [[nodiscard]] virtual Vector start_for(const Matrix& /*correlations*/) const { return start(); }
  /// Much the same covariance, from parameters more like a draw of the posterior than its mode. Where some parameters
  /// scale others, the mode shrinks those others, while a draw has unit size in each of the `determined` directions.
  [[nodiscard]] virtual Vector rebalanced(const Vector& parameters, double /*determined*/) const { return parameters; }
  [[nodiscard]] Covariance at(const Vector& parameters, Detail detail = Detail::full) const;
  /// The terms in full detail, from parameters on the caller's tape. Filters that are the constant 0 cost nothing.
  /// `delays` are empty, or per output along the first axis: K_ik(r) becomes K_ik(r - delay_i + delay_k).
  [[nodiscard]] virtual Terms terms(const Reals& parameters, const Reals& delays) const;
  /// Sentences for the user if the fitted kernel presses against its window or its resolution. A term whose own
  /// parameters are NaN has been left out.
  [[nodiscard]] virtual std::vector<std::string> limits_reached(const Vector& parameters) const;

 protected:
  Kernel(int axes, int outputs) : axes_(axes), outputs_(outputs) {}
  [[nodiscard]] int axes() const { return axes_; }
  [[nodiscard]] int outputs() const { return outputs_; }
  /// Declares parameters by their starting values, and returns the index of the first.
  Index declare(Role role, const Vector& start);
  Index declare(Role role, Index count, double start = 0) { return declare(role, Vector::Constant(count, start)); }
  /// Gives the parameters from `first` on to a term. If `by_output`, they run over the outputs, again and again.
  Index assign(Index first, int term, bool by_output = false);
  [[nodiscard]] virtual Terms build(const Reals& parameters, Detail detail) const = 0;

 private:
  int axes_, outputs_;
  std::vector<Role> roles_;
  std::vector<Owner> owners_;
  std::vector<double> start_;
};

/// A line of the table of kernels.
struct KernelEntry {
  using Factory = std::unique_ptr<Kernel> (*)(const KernelSettings&, const Layout&, const std::vector<SpectralLine>&);
  std::string name;
  std::string description;
  Factory make;
  /// Whether it can use spectral lines. If so, each further line only appends parameters.
  bool takes_lines = false;
  int max_axes = kMaxAxes;
  int max_outputs = 0;  ///< 0 for no limit
  /// Whether a fit on one axis proposes delays between the outputs, and a line of frequency 0, unasked.
  bool takes_delays_and_drift = false;
};
[[nodiscard]] const std::vector<KernelEntry>& kernel_table();
/// Throws InputError for an unknown name.
[[nodiscard]] const KernelEntry& find_kernel(const std::string& name);
/// The same arguments always give the same kernel, so they are all that a model file needs.
[[nodiscard]] std::unique_ptr<Kernel> make_kernel(const KernelSettings& settings, const Layout& layout,
                                                  const std::vector<SpectralLine>& lines = {});

}  // namespace ggpcm
