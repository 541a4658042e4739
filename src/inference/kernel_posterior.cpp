#include "inference/kernel_posterior.hpp"

#include <fmt/core.h>

#include "inference/engine_choice.hpp"
#include "inference/fit_state.hpp"

namespace ggpcm {
namespace {

constexpr int kSummaryDraws = 32;
// A diagonal q ignores how the centre's parameters offset each other, so at full width its draws blur the cancellations
// between outputs that fill a gap.
constexpr double kCentreTemper = 0.6;
constexpr double kProbeStep = 1e-3;
constexpr std::uint64_t kDrawStream = 100;

/// Chooses its engine when it learns how many targets there are.
class DeferredPredictor final : public Predictor {
 public:
  DeferredPredictor(const Communicator& comm, Log& log, const Observations& data, const Layout& layout,
                    ModelSettings settings, std::vector<Process> processes)
      : comm_(comm),
        log_(log),
        data_(data),
        layout_(layout),
        settings_(std::move(settings)),
        processes_(std::move(processes)) {}

  Prediction predict(const Targets& targets, Moments moments) override {
    return use(engine_for_predicting(layout_, settings_, comm_.sum(targets.size()))).predict(targets, moments);
  }

  RowMatrix draw(const Targets& targets, Index number, const Random& random) override {
    Layout joint = layout_;  // a joint draw factorises the targets' covariance too
    joint.values += comm_.sum(targets.size()) * layout_.outputs;
    return use(engine_for_predicting(joint, settings_, 0)).draw(targets, number, random);
  }

 private:
  Predictor& use(const std::string& name) {
    if (!predictor_) {
      if (settings_.engine == "auto") log_.note(fmt::format("predicting with the {} engine", name));
      engine_ = make_engine(name, comm_, log_, data_, layout_, settings_.blocks);
      predictor_ = engine_->condition(std::move(processes_));
    }
    return *predictor_;
  }

  const Communicator& comm_;
  Log& log_;
  const Observations& data_;
  const Layout& layout_;
  ModelSettings settings_;
  std::vector<Process> processes_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Predictor> predictor_;
};

class KernelPosterior final : public Posterior {
 public:
  KernelPosterior(const Layout& layout, const ModelSettings& settings, const Record& state)
      : settings_(settings), state_(FitState::from_record(state)), family_(settings, layout, state_.best.structure) {
    settings_.kernel_draws = kernel_draws_for(layout, settings);
  }

  [[nodiscard]] std::unique_ptr<Predictor> condition(const Communicator& comm, Log& log, const Observations& data,
                                                     const Layout& layout) const override {
    std::vector<Process> processes;
    for (const Vector& draw : draws(settings_.kernel_draws)) processes.push_back(family_.at(draw, state_.detail()));
    return std::make_unique<DeferredPredictor>(comm, log, data, layout, settings_, std::move(processes));
  }

  [[nodiscard]] KernelEnsemble kernels() const override {
    KernelEnsemble ensemble{.probe_step = kProbeStep};
    for (const Vector& draw : draws(kSummaryDraws)) ensemble.draws.push_back(covariance(draw));
    for (const auto& probe : state_.probes.colwise()) {
      ensemble.probes.push_back(covariance(state_.best.parameters + kProbeStep * probe));
    }
    if (!ensemble.probes.empty()) ensemble.anchor.push_back(covariance(state_.best.parameters));
    return ensemble;
  }

  [[nodiscard]] std::vector<Covariance> mixed_kernels() const override {
    std::vector<Covariance> mixed;
    for (const Vector& draw : draws(settings_.kernel_draws)) mixed.push_back(covariance(draw));
    return mixed;
  }

  [[nodiscard]] Vector noise_variance() const override {
    const std::vector<Vector> all = draws(settings_.kernel_draws);
    Vector sum = 0 * family_.noise_variance(all[0]);
    for (const Vector& draw : all) sum += family_.noise_variance(draw);
    return sum / all.size();
  }

 private:
  [[nodiscard]] Covariance covariance(const Vector& parameters) const {
    return family_.at(parameters, state_.detail()).covariance.without_gradient();
  }

  [[nodiscard]] std::vector<Vector> draws(int count) const {
    const Vector& mean = state_.best.parameters;
    if (state_.sd.size() == 0 || count == 1) return {mean};
    const Matrix normals = Random(settings_.seed).stream(kDrawStream).normals(mean.size(), (count + 1) / 2);
    Vector sd = kCentreTemper * state_.sd;
    for (const Index i : family_.with_role({Role::filter})) sd[i] = state_.sd[i];
    std::vector<Vector> all = antithetic_draws(mean, sd, normals);
    all.resize(count);
    return all;
  }

  ModelSettings settings_;
  FitState state_;
  ProcessFamily family_;
};

}  // namespace

std::unique_ptr<Posterior> load_kernel_posterior(const Layout& layout, const ModelSettings& settings,
                                                 const Record& state) {
  return std::make_unique<KernelPosterior>(layout, settings, state);
}

}  // namespace ggpcm
