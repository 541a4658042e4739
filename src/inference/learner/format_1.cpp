// Its parameters were each output's noise, the trend, then the kernel's, with any delays just before those of the
// lines. The kernels' own priors are still today's; tests/python/test_fixtures.py holds them to that.
#include "inference/learner/format_1.hpp"

#include "inference/learner/state.hpp"

namespace ggpcm::learner {
namespace {

namespace frozen {
constexpr double kNoiseFloor = 1e-8, kMedianNoise = 0.01, kLogNoiseSd = 4, kSlopeSd = 2;
constexpr double kCentreTemper = 0.6, kProbeWidening = 1.4;
constexpr std::uint64_t kDrawStream = 100;
constexpr double kNoFilterSpread = -1e3;  // before its last stage a fit had no filters, and no allowance for them
}  // namespace frozen

class Translation {
 public:
  Translation(const Layout& layout, const ModelSettings& settings, const Structure& structure)
      : family_(settings, layout, structure),
        outputs_(layout.outputs),
        before_lines_(make_kernel(settings.kernel, layout)->size()),
        delay_sd_(layout.spacing[0] + (structure.delays.size() > 0 ? structure.delays.cwiseAbs().maxCoeff() / 4 : 0)),
        basis_{settings.trend != "none", structure.linear ? layout.axes : 0, layout.covariates} {}

  [[nodiscard]] Index kernel_first() const { return outputs_ * (1 + basis_.size()); }
  [[nodiscard]] Index size() const { return kernel_first() + delays() + family_.kernel().size(); }
  /// Where one of the kernel's own parameters was.
  [[nodiscard]] Index place(Index k) const { return kernel_first() + k + (k < before_lines_ ? 0 : delays()); }

  [[nodiscard]] Vector operator()(const Vector& old) const {
    if (old.size() != size()) throw InputError("the saved model is damaged: it has the wrong number of parameters");
    Vector now = Vector::Zero(family_.size());
    family_.set_noise(
        now, frozen::kNoiseFloor + frozen::kMedianNoise * (frozen::kLogNoiseSd * old.head(outputs_).array()).exp());
    Matrix trend = old.segment(outputs_, outputs_ * basis_.size()).reshaped(basis_.size(), outputs_);
    trend.middleRows(basis_.constant ? 1 : 0, basis_.slopes) *= frozen::kSlopeSd;
    family_.set_trend(now, trend);
    family_.set_delays(now,
                       family_.structure().delays + delay_sd_ * old.segment(kernel_first() + before_lines_, delays()));
    for (Index k = 0; k < family_.kernel().size(); ++k) now[family_.kernel_first() + k] = old[place(k)];
    return now;
  }

 private:
  [[nodiscard]] Index delays() const { return family_.structure().delays.size(); }

  ProcessFamily family_;
  Index outputs_, before_lines_;
  double delay_sd_;
  TrendBasis basis_;
};

}  // namespace

Format1 read_format_1(const Layout& layout, const ModelSettings& settings, const Record& state) {
  const ProcessFamily family(settings, layout,
                             {.lines = lines_in(state),
                              .linear = state.number("linear") != 0,
                              .delays = matrix_or_empty(state, "delays").reshaped(),
                              .noise_floor = Vector::Constant(layout.outputs, frozen::kNoiseFloor)});
  const Translation translate(layout, settings, family.structure());
  const Vector mean = state.vector("parameters"), widths = matrix_or_empty(state, "sd").reshaped();
  const Matrix probes = matrix_or_empty(state, "probes");
  for (const Index size : {widths.size(), probes.rows()}) {
    if (size > 0 && size != mean.size())
      throw InputError("the saved model is damaged: its posterior has the wrong size");
  }
  Format1 result{.mean = {with_every_filter(family), translate(mean)}};

  const std::vector<Role>& roles = family.kernel().roles();
  Vector sd = frozen::kCentreTemper * widths;
  for (Index k = 0; k < std::ssize(roles) && sd.size() > 0; ++k) {
    if (roles[k] == Role::filter) sd[translate.place(k)] = widths[translate.place(k)];
  }
  Vector for_predicting = mean;
  if (const std::string& stage = state.text("stage");
      stage != "filters" && stage != "done" && settings.kernel.name == "ggpcm") {
    for_predicting[translate.place(std::ranges::find(roles, Role::spread) - roles.begin())] = frozen::kNoFilterSpread;
  }
  result.draws = [=, seed = settings.seed](int count) {
    if (sd.size() == 0 || count == 1) return std::vector{translate(for_predicting)};
    const Matrix normals = Random(seed).stream(frozen::kDrawStream).normals(mean.size(), (count + 1) / 2);
    std::vector<Vector> draws(count);
    for (int k = 0; k < count; ++k)
      draws[k] = translate(mean + (k % 2 == 0 ? 1 : -1) * sd.cwiseProduct(normals.col(k / 2)));
    return draws;
  };
  result.probes.resize(family.size(), probes.cols());
  for (Index k = 0; k < probes.cols(); ++k) {
    result.probes.col(k) = frozen::kProbeWidening * (translate(mean + probes.col(k)) - result.mean.parameters);
  }
  return result;
}

}  // namespace ggpcm::learner
