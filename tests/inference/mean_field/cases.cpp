#include "cases.hpp"

#include <algorithm>

#include "support/world.hpp"

namespace ggpcm::mean_field {

Observations Sample::share(const Communicator& comm) const {
  Observations data{static_cast<int>(x.cols()), static_cast<int>(y.cols()), static_cast<int>(covariates.cols()),
                    replicates.empty() ? 1 : *std::ranges::max_element(replicates) + 1};
  data.resize(y.size());
  Index count = 0;
  for (Index n = 0; n < x.rows(); ++n) {
    const Index turn = n % comm.size(), owner = comm.size() >= 3 && turn == 1 ? 0 : turn;
    const Vector point = x.row(n), regressors = covariates.size() > 0 ? Vector(covariates.row(n)) : Vector();
    for (int i = 0; i < y.cols() && owner == comm.rank(); ++i) {
      if (std::isnan(y(n, i))) continue;
      data.set(count++, point.data(), i, y(n, i), known_noise.size() > 0 ? known_noise(n, i) : 0,
               replicates.empty() ? 0 : replicates[n], regressors.data());
    }
  }
  data.resize(count);
  return data;
}

Layout Sample::layout() const {
  const Communicator comm = testing::alone();
  return measure_layout(comm, share(comm));
}

Sample random_sample(int axes, int outputs, Index points, std::uint64_t seed) {
  const Random random(seed);
  Sample sample{Matrix(points, axes), 0.2 * random.stream(0).normals(points, outputs)};
  for (Index k = 0; k < sample.x.size(); ++k) sample.x(k) = random.stream(1).uniform(k) - 0.5;
  for (Index n = 0; n < points; ++n) {
    for (Index i = 0; i < outputs; ++i) {
      sample.y(n, i) += 1.3 * std::sin(7 * sample.x.row(n).sum() + static_cast<double>(i));
      if (outputs > 1 && n % 7 == i + 1) sample.y(n, i) = NAN;
    }
  }
  return sample;
}

Sample delayed_pair(Index points, Index delay, double noise_sd, std::uint64_t seed) {
  const Vector filter = (-Eigen::ArrayXd::LinSpaced(25, -12, 12).square() / 18).exp().matrix().normalized();
  const Vector white = Random(seed).stream(0).normals(points + delay + filter.size());
  Sample sample{Vector::LinSpaced(points, -0.5, 0.5), noise_sd * Random(seed).stream(1).normals(points, 2)};
  for (Index n = 0; n < points; ++n) {
    sample.y(n, 0) += white.segment(n + delay, filter.size()).dot(filter);
    sample.y(n, 1) += white.segment(n, filter.size()).dot(filter);
  }
  return sample;
}

State random_state(const Design& design, const TrendBasis& basis, Family family) {
  const Random random(5);
  const Index taps = design.taps().count();
  State state{.design = design, .basis = basis, .family = family, .history = {0}};
  state.parameters = {.mean = random.stream(0).normals(taps, design.pairs()),
                      .roots = 0.1 / std::sqrt(taps) * random.stream(1).normals(taps, taps * design.pairs()),
                      .noise = 0.05 * Vector::LinSpaced(design.outputs, 1, 2),
                      .trend = 0.3 * random.stream(2).normals(basis.size(), design.outputs),
                      .amplitude = 0.3,
                      .decay = Vector(design.axes())};
  for (int a = 0; a < design.axes(); ++a)
    state.parameters.decay[a] = std::min(0.45 - 0.1 * a, 3 / std::pow(design.half_width[a], 2));
  for (Index pair = 0; pair < design.pairs(); ++pair) {
    auto root = state.parameters.root(pair);
    root.triangularView<Eigen::StrictlyUpper>().setZero();
    root.diagonal() = 0.3 + root.diagonal().array().abs();
  }
  return state;
}

Targets targets_at(const Matrix& x) { return {x, RowMatrix(x.rows(), 0)}; }

}  // namespace ggpcm::mean_field
