#pragma once

#include "ggpcm/engines/blocks.hpp"
#include "ggpcm/linalg/factor.hpp"
#include "support/toy_problem.hpp"
#include "support/world.hpp"

namespace ggpcm::testing {

inline RowMatrix scattered(Index count, int axes, std::uint64_t seed) {
  RowMatrix points(count, axes);
  for (Index k = 0; k < points.size(); ++k) points.data()[k] = Random(seed).uniform(k);
  return points;
}

inline Observations gappy(const RowMatrix& points, int replicates) {
  return toy_values(points, 2, replicates,
                    [](Index point, int output, int trial) { return (point + trial) % 5 != output; });
}

/// An engine on the given ranks' shares of the data.
struct Blocks {
  Blocks(Communicator ranks, const Observations& whole, BlockSettings settings)
      : comm(std::move(ranks)),
        data(own_part(comm, whole)),
        layout(measure_layout(comm, data)),
        engine(make_blocks_engine(comm, log, data, layout, settings)) {}
  Communicator comm;
  Log log;
  Observations data;
  Layout layout;
  std::unique_ptr<BlocksEngine> engine;
};

inline ToyModel toy_model(int axes) { return {.axes = axes, .basis = {true, axes, 1}}; }

/// The covariance of all the values, noise included, one lag at a time.
inline Matrix covariance_of(const Observations& data, const Process& process) {
  const Index n = data.size();
  Matrix result = Matrix::Zero(n, n);
  for (Index b = 0; b < n; ++b) {
    const Matrix lags = data.records.leftCols(data.axes).rowwise() - data.records.row(b).head(data.axes);
    const Matrix values = process.covariance.values(lags);
    for (Index a = 0; a < n; ++a) {
      if (data.replicate(a) == data.replicate(b))
        result(a, b) = values(a, data.output(a) * data.outputs + data.output(b));
    }
    result(b, b) += process.noise_variance[data.output(b)] + data.known_noise(b);
  }
  return result;
}

/// tr(K^-1 K_a K^-1 K_b) / 2 + m_a^T K^-1 m_b, with the derivatives of K and the mean m by central differences.
inline Matrix exact_information(const Observations& data, const ToyModel& model, const Vector& parameters) {
  constexpr double kStep = 1e-5;
  const Index n = data.size(), count = parameters.size();
  const Matrix factor = cholesky(covariance_of(data, model.at(parameters)));
  Matrix whitened(n * (n + 1), count);
  for (Index a = 0; a < count; ++a) {
    const Vector step = kStep * Vector::Unit(count, a);
    const Process up = model.at(parameters + step), down = model.at(parameters - step);
    Matrix change = covariance_of(data, up) - covariance_of(data, down);
    solve_lower(factor, change);
    change = change.transpose().eval() / std::sqrt(2.0);
    change.conservativeResize(n, n + 1);
    for (Index i = 0; i < n; ++i) {
      change(i, n) = up.trend.at(data.output(i), data.x(i), data.covariate_values(i)) -
                     down.trend.at(data.output(i), data.x(i), data.covariate_values(i));
    }
    solve_lower(factor, change);
    whitened.col(a) = Vector::Map(change.data(), change.size()) / (2 * kStep);
  }
  return whitened.transpose() * whitened;
}

/// S^T S over all ranks.
inline Matrix information_of(const Blocks& blocks, const Process& process, const Request& request) {
  const RowMatrix scores = blocks.engine->evaluate_one(process, request).scores;
  Matrix information = Matrix::Zero(scores.cols(), scores.cols());
  if (scores.rows() > 0) information = scores.transpose() * scores;
  blocks.comm.sum_in_place(elements(information));
  return information;
}

/// The largest error of an entry, over the root of the two diagonal entries.
inline double information_error(const Matrix& got, const Matrix& expected) {
  const Vector scales = expected.diagonal().cwiseSqrt().cwiseInverse();
  return (scales.asDiagonal() * (got - expected) * scales.asDiagonal()).cwiseAbs().maxCoeff<Eigen::PropagateNaN>();
}

}  // namespace ggpcm::testing
