#include "inference/mean_field/state.hpp"

#include <fmt/format.h>

namespace ggpcm::mean_field {
namespace {

/// A matrix of the given shape, with entries in [least, most].
Matrix checked(const Record& record, const std::string& name, Index rows, Index columns, double least = -1e100,
               double most = 1e100) {
  if (rows * columns == 0) return {rows, columns};
  const Matrix& matrix = record.matrix(name);
  if (matrix.rows() != rows || matrix.cols() != columns || !(matrix.array() >= least && matrix.array() <= most).all()) {
    throw InputError(
        fmt::format("the saved model is damaged, or is for other data: '{}' has the wrong shape or values", name));
  }
  return matrix;
}

int whole_number(const Record& record, const std::string& name, int least, int most) {
  return static_cast<int>(checked(record, name, 1, 1, least, most)(0, 0));
}

}  // namespace

Record State::to_record() const {
  Record record;
  record.put("lattice/latents", design.latents);
  record.put("lattice/step", Matrix(design.step));
  record.put("lattice/half_width", std::vector<double>(design.half_width.begin(), design.half_width.end()));
  record.put("filters/mean", parameters.mean);
  record.put("filters/roots", parameters.roots);
  record.put("filters/amplitude", parameters.amplitude);
  record.put("filters/decay", Matrix(parameters.decay));
  record.put("noise_variance", Matrix(parameters.noise));
  record.put("trend/constant", basis.constant ? 1 : 0);
  record.put("trend/slopes", basis.slopes > 0 ? 1 : 0);
  if (basis.size() > 0) record.put("trend/coefficients", parameters.trend);
  record.put("factorised", family == Family::factorised ? 1 : 0);
  record.put("terms/expected_log_likelihood", terms.expected_log_likelihood);
  record.put("terms/kl_filters", terms.kl_filters);
  record.put("terms/kl_excitations", terms.kl_excitations);
  record.put("history", history);
  record.put("progress/stage", static_cast<int>(stage));
  record.put("progress/stage_iterations", stage_iterations);
  record.put("progress/worse_scales", worse_scales);
  record.put("progress/converged", converged ? 1 : 0);
  return record;
}

State State::from_record(const Record& record, const Layout& layout) {
  constexpr int kMost = 1 << 30;
  State state;
  const Vector half_width = checked(record, "lattice/half_width", layout.axes, 1, 1, 2000);
  state.design = {layout.outputs, whole_number(record, "lattice/latents", 1, 1000),
                  checked(record, "lattice/step", layout.axes, 1, 1e-100),
                  std::vector<int>(half_width.begin(), half_width.end())};
  state.basis = {whole_number(record, "trend/constant", 0, 1) == 1,
                 layout.axes * whole_number(record, "trend/slopes", 0, 1), layout.covariates};
  const Index taps = state.design.taps().count(), pairs = state.design.pairs();
  state.parameters = {.mean = checked(record, "filters/mean", taps, pairs),
                      .roots = checked(record, "filters/roots", taps, taps * pairs),
                      .noise = checked(record, "noise_variance", layout.outputs, 1, kSmallestNoise / 2),
                      .trend = checked(record, "trend/coefficients", state.basis.size(), layout.outputs),
                      .amplitude = checked(record, "filters/amplitude", 1, 1, 0)(0, 0),
                      .decay = checked(record, "filters/decay", layout.axes, 1, 1e-7, 1)};
  state.family = whole_number(record, "factorised", 0, 1) == 1 ? Family::factorised : Family::joint;
  state.terms = {record.number("terms/expected_log_likelihood"), record.number("terms/kl_filters"),
                 record.number("terms/kl_excitations")};
  state.history = record.numbers("history");
  state.stage = static_cast<Stage>(whole_number(record, "progress/stage", 0, static_cast<int>(Stage::done)));
  state.stage_iterations = whole_number(record, "progress/stage_iterations", 0, kMost);
  state.worse_scales = whole_number(record, "progress/worse_scales", 0, kMost);
  state.converged = whole_number(record, "progress/converged", 0, 1) == 1;
  return state;
}

}  // namespace ggpcm::mean_field
