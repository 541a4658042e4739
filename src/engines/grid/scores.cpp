#include "engines/grid/scores.hpp"

#include <numbers>

#include "engines/interruption.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm::grid {
namespace {

constexpr double kEvenlySpread = 10;  // frequencies of a row that are chosen without regard to their octave

/// This rank's frequencies in one row, with the weights that make the row's square unbiased.
struct ScoreRow {
  std::vector<Index> held;
  std::vector<double> weights;
};

/// Frequency 0 and the carriers, in cycles per step.
std::vector<Position> centres_of(const Covariance& covariance, const Lattice& box) {
  std::vector<Position> centres(1);
  for (const auto& term : covariance.terms()) {
    const auto* component = dynamic_cast<const ComponentTerm*>(term.get());
    if (component == nullptr || component->factors().carrier.size() == 0) continue;
    for (const double sign : {1, -1}) {
      Position& centre = centres.emplace_back();
      for (int d = 0; d < box.dimensions(); ++d)
        centre[d] = sign * component->factors().carrier[box.axis[d]] * box.step[d];
    }
  }
  return centres;
}

/// The chance of each frequency to be in a row. Each centre adds 1 / (how many frequencies are no further from it).
Lane chances_of(const Torus& torus, const Frequencies& batch, const std::vector<Position>& centres) {
  Lane chance = Lane::Constant(2 * kEvenlySpread / torus.cells());
  for (const Position& centre : centres) {
    Lane radius = Lane::Zero(), within = Lane::Ones();
    for (int d = 0; d < torus.box().dimensions(); ++d) {
      const Lane offset = batch.cycles[d] - centre[d];
      radius = radius.max((offset - offset.rint()).abs());
    }
    for (const Index size : torus.shape()) within *= 2 * radius * static_cast<double>(size) + 1;
    chance += within.inverse();
  }
  return chance.min(1);
}

std::vector<ScoreRow> choose_frequencies(const Torus& torus, const Covariance& covariance, Index rows,
                                         const Random& random) {
  const std::vector<Position> centres = centres_of(covariance, torus.box());
  std::vector<ScoreRow> chosen(rows);
  for (const Frequencies& batch : torus.batches()) {
    const Lane due = static_cast<double>(rows) * chances_of(torus, batch, centres);
    for (int lane = 0; lane < batch.count; ++lane) {
      if (batch.multiplicity[lane] == 1 && batch.sign[lane] < 0) continue;  // its opposite is held too
      const auto count = static_cast<Index>(due[lane] + random.uniform(2 * batch.number[lane]));
      if (count == 0) continue;
      const auto first = static_cast<Index>(random.bits(2 * batch.number[lane] + 1) % rows);
      for (Index k = 0; k < count; ++k) {
        ScoreRow& row = chosen[(first + k * rows / count) % rows];
        row.held.push_back(batch.held[lane]);
        row.weights.push_back((batch.real[lane] > 0 ? 0.5 : 2) / due[lane]);
      }
    }
  }
  return chosen;
}

/// Pulls one row's frequencies into the spectrum, and adds the trend's part. False if a block is indefinite.
bool pull_row(const Torus& torus, const ScoreRow& row, const TrendBasis& basis, const Random& random, FilledData& data,
              Spectrum& spectrum, Matrix& by_trend) {
  const double share = static_cast<double>(data.values()) / (torus.cells() * torus.outputs());
  const auto segment = static_cast<Index>(random.bits(0) % data.segments());
  const std::array generators = {random.stream(0), random.stream(1)};
  LaneMatrix draws, scratch;
  Weights weights;
  for (std::size_t first = 0; first < row.held.size(); first += kLanes) {
    const Frequencies batch =
        torus.batch_of(std::span(row.held).subspan(first, std::min<std::size_t>(kLanes, row.held.size() - first)));
    if (!spectrum.load(batch)) return false;
    spectrum.draw(generators, draws);
    spectrum.inverse().multiply(draws, weights.right, scratch);
    Lane size = Lane::Zero();
    for (int lane = 0; lane < batch.count; ++lane) size[lane] = std::sqrt(share * row.weights[first + lane]);
    weights.left.reset(torus.outputs(), 2);
    for (int i = 0; i < torus.outputs(); ++i) {
      for (int j = 0; j < 2; ++j) weights.left(i, j) = weights.right(i, 1 - j) * (size / 2);
      draws(i, 0) = weights.right(i, 0) * (std::numbers::sqrt2 * size);
    }
    data.add_trend_products(batch, basis, segment, draws, 0, by_trend);
    spectrum.pull(weights);
  }
  return true;
}

}  // namespace

RowMatrix draw_scores(const Torus& torus, Log& log, FilledData& data, const Process& process, const Vector& noise,
                      const Request& request, const Random& random) {
  const PhaseTimer timer(torus.comm().counters(), "grid.scores");
  const Communicator& comm = torus.comm();
  const std::vector<ScoreRow> rows = choose_frequencies(torus, process.covariance, request.scores, random.stream(0));
  const Index own = (request.scores + comm.size() - 1 - comm.rank()) / comm.size();
  Likelihood score(process);
  RowMatrix result(own, score.gradient().size());
  with_spectrum(torus, log, process.covariance, noise, [&](Spectrum& spectrum) {
    bool definite = true;
    for (Index r = 0; r < request.scores; ++r) {
      Interruption(comm, request.interrupted).finish();
      definite = definite && pull_row(torus, rows[r], process.trend.basis, random.stream(1 + r), data, spectrum,
                                      score.by_trend.setZero());
      Vector adjoint = spectrum.take_adjoint();
      comm.sum_in_place(elements(adjoint));
      comm.sum_in_place(elements(score.by_trend));
      if (r % comm.size() != comm.rank()) continue;
      score.by_noise = adjoint.tail(noise.size());
      score.by_kernel = process.covariance.pull_back(adjoint.head(adjoint.size() - noise.size()));
      result.row(r / comm.size()) = score.gradient();
    }
    return definite;
  });
  return result;
}

}  // namespace ggpcm::grid
