#include "ggpcm/jobs/kernel.hpp"

#include <fmt/format.h>

#include "ggpcm/inference/kernel_summary.hpp"
#include "ggpcm/jobs/model_file.hpp"
#include "io/text/cells.hpp"
#include "jobs/early_checks.hpp"
#include "jobs/kernel_axes.hpp"
#include "jobs/paths.hpp"
#include "jobs/text.hpp"

namespace ggpcm {
namespace {

/// Collects the file's arrays. Their leading dimensions are a grid's, and their last one or two are outputs.
class KernelFile {
 public:
  explicit KernelFile(Index outputs) : outputs_(outputs) {}

  void add(const std::string& name, const KernelGrid& grid, bool pairs, const RowMatrix& values,
           const std::string& units = "") {
    if (!values.allFinite()) throw NumericalError(fmt::format("the kernel's '{}' is not finite", name));
    NamedArray array{name, grid.dimensions, grid.shape, {values.data(), values.data() + values.size()}, {}, units};
    array.dimensions.emplace_back("output");
    if (pairs) array.dimensions.emplace_back("other_output");
    array.shape.resize(array.dimensions.size(), outputs_);
    arrays.push_back(std::move(array));
  }
  void add(const std::string& name, const KernelGrid& grid, bool pairs, const Band& band,
           const std::string& units = "") {
    add(name, grid, pairs, band.estimate, units);
    add(name + "_lower", grid, pairs, band.lower, units);
    add(name + "_upper", grid, pairs, band.upper, units);
  }
  void add_labels(const std::string& name, const std::vector<std::string>& labels) {
    arrays.push_back({name, {name}, {std::ssize(labels)}, {}, labels});
  }

  std::vector<NamedArray> arrays;

 private:
  Index outputs_;
};

Band times(const Band& band, const Vector& factors) {
  return {band.estimate * factors.asDiagonal(), band.lower * factors.asDiagonal(), band.upper * factors.asDiagonal()};
}

Band delay_in_data_units(const KernelAxes& axes, const Band& delay) {
  const Matrix estimate = axes.to_data(delay.estimate), one = axes.to_data(delay.lower),
               other = axes.to_data(delay.upper);
  return {estimate, one.cwiseMin(other).cwiseMin(estimate), one.cwiseMax(other).cwiseMax(estimate)};
}

std::vector<Delay> list_delays(const Band& delay, const std::vector<std::string>& outputs) {
  const Index count = std::ssize(outputs);
  std::vector<Delay> delays;
  for (Index i = 0; i < count; ++i) {
    for (Index k = i + 1; k < count; ++k) {
      const auto column = [&](const Matrix& all) {
        return std::vector(all.col(i * count + k).begin(), all.col(i * count + k).end());
      };
      delays.push_back({outputs[i], outputs[k], column(delay.estimate), column(delay.lower), column(delay.upper)});
    }
  }
  return delays;
}

std::vector<NamedArray> tabulate(Log& log, const SavedModel& model, const KernelOptions& options,
                                 KernelFileSummary& summary) {
  const KernelEnsemble ensemble = model.posterior()->kernels();
  const KernelAxes axes(model.scaling, model.schema, model.layout);
  const KernelGrid lags = axes.lags(options.lags, ensemble.draws.front()),
                   frequencies = axes.frequencies(options.frequencies);
  const KernelSummary kernel = summarise_kernel(ensemble, lags.points, frequencies.points);
  const Eigen::ArrayXd longest = lags.points.cwiseAbs().colwise().maxCoeff();
  if ((longest > 0 && kernel.delay.estimate.array().abs().rowwise().maxCoeff() > longest).any()) {
    log.warn("a cross-covariance peaks beyond the lags, so its delay is wrong; give longer --lags");
  }

  summary = {names_of(axes.inputs()), {}, lags.points.rows(), frequencies.points.rows()};
  Vector scales(model.layout.outputs);
  for (const int output : model.scaling.modelled_outputs()) {
    scales[std::ssize(summary.outputs)] = model.scaling.outputs[output].scale;
    summary.outputs.push_back(model.schema.outputs[output].name);
  }
  const Vector pair_scales = (scales * scales.transpose()).reshaped();
  const Vector pair_densities = pair_scales * axes.density_factor();
  const Band delay = delay_in_data_units(axes, kernel.delay);
  summary.delays = list_delays(delay, summary.outputs);

  KernelFile file(scales.size());
  file.add_labels("output", summary.outputs);
  file.add_labels("other_output", summary.outputs);
  const bool several = summary.inputs.size() > 1;
  if (several) file.add_labels("axis", summary.inputs);
  for (const KernelGrid* grid : {&lags, &frequencies})
    std::ranges::copy(grid->coordinates, std::back_inserter(file.arrays));
  file.add("covariance", lags, true, times(kernel.covariance, pair_scales));
  file.add("cross_spectrum_real", frequencies, true, kernel.cross_spectrum.real() * pair_densities.asDiagonal());
  file.add("cross_spectrum_imag", frequencies, true, kernel.cross_spectrum.imag() * pair_densities.asDiagonal());
  file.add("psd", frequencies, false, times(kernel.psd, scales.cwiseAbs2() * axes.density_factor()));
  file.add("coherence", frequencies, true, kernel.coherence);
  file.add("phase", frequencies, true, kernel.phase, "rad");
  file.add("delay", several ? KernelGrid{{"axis"}, {std::ssize(summary.inputs)}} : KernelGrid{}, true, delay,
           several ? "" : axes.inputs().front().units);
  return std::move(file.arrays);
}

}  // namespace

KernelFileSummary run_kernel(const Communicator& comm, Log& log, const KernelOptions& options) {
  check_output(comm, options.output, {options.model});
  if (io::lower_case(options.output).ends_with(".csv"))
    throw InputError("the kernel is written as NetCDF-4, not CSV; end -o in .h5 or .nc");
  const SavedModel model = read_model(comm, options.model);
  check_output(comm, options.output, training_files(options.model, model));
  if (!model.result.finished)
    log.warn(fmt::format("'{}' is an unfinished fit, so its bands mean little", options.model));
  KernelFileSummary summary;
  std::vector<NamedArray> arrays;
  comm.together([&] {
    if (comm.is_root()) arrays = tabulate(log, model, options, summary);
  });
  write_array_file(comm, options.output, arrays,
                   {{"ggpcm_content", "kernel"},
                    {"kernel", model.options.settings.kernel.name},
                    {"method", model.options.settings.method},
                    {"transform", model.options.log ? "log" : "none"}});
  return summary;
}

}  // namespace ggpcm
