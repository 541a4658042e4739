#include <gtest/gtest.h>

#include <numeric>

#include "blocks_case.hpp"
#include "engines/blocks/tiling.hpp"
#include "ggpcm/engines/dense.hpp"
#include "ggpcm/kernels/kernel.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm::testing {
namespace {

RowMatrix stations_in_time(Index stations, Index times, double step) {
  RowMatrix points(stations * times, 3);
  points.leftCols(2) = 0.3 * scattered(stations, 2, 1).replicate(times, 1);
  for (Index time = 0; time < times; ++time) {
    points.col(2).segment(time * stations, stations).setConstant(step * static_cast<double>(time));
  }
  return points;
}

/// Values with a constant known noise, a long gap in one output, and a share missing at random.
Observations with_gaps(const RowMatrix& points, int outputs, int replicates, double missing) {
  Observations data = toy_values(points, outputs, replicates, [&](Index point, int output, int trial) {
    const bool in_gap = output == 0 && point > points.rows() / 3 && point < points.rows() / 2;
    return !in_gap && Random(trial).uniform(point * outputs + output) >= missing;
  });
  data.records.col(data.axes + 1) = 0.01 * data.records.col(data.axes + 2);
  return data;
}

std::vector<Observations> framed_cases() {
  return {with_gaps(grid_points({500}, 0.03), 2, 1, 0.1), with_gaps(grid_points({29, 26}, 0.03), 1, 2, 0.05),
          with_gaps(grid_points({40, 2, 7}, 0.05), 2, 1, 0.1), with_gaps(stations_in_time(7, 150, 0.04), 1, 1, 0.1),
          with_gaps(0.5 * scattered(25, 2, 2), 1, 40, 0.05)};
}

ToyModel model_of(const Observations& data) { return {data.axes, data.outputs, {true, data.axes, 1}}; }

/// Calls visit(a tile's neighbours, those and its own values) for each tile, in order. Checks that each value is in
/// one tile, and that neighbours are earlier.
template <class Visit>
void for_each_tile_of(const Observations& whole, const BlockSettings& settings, Visit visit) {
  const Communicator comm = alone();
  const Layout layout = measure_layout(comm, whole);
  const Frame frame = Frame::find(comm, whole, layout).value();
  const Tiling tiling(frame, layout, SearchSpace(layout), settings);
  std::map<Index, std::vector<Index>> rows_of_cell;
  for (Index i = 0; i < whole.size(); ++i) {
    rows_of_cell[frame.number(frame.cell_of(whole.x(i)), whole.replicate(i))].push_back(i);
  }
  using Rows = std::vector<Index>;
  std::vector<bool> done(whole.size());
  for (int level = 0; level < tiling.levels(); ++level) {
    std::map<Index, std::pair<Rows, Rows>> tiles;  // by the number of their first cell, which is raster order
    for (Index s = 0; s < tiling.stencils(level); ++s) {
      const TileStencil stencil = tiling.stencil(level, s);
      for (Index r = 0; r < tiling.repeats(level); ++r) {
        Rows given, own;
        Index first = -1;
        for (Index k = 0; k < std::ssize(stencil.cells); ++k) {
          FrameCell cell = stencil.cells[k];
          for (int d = 0; d < kFrameDimensions; ++d) cell[d] += tiling.repeat(level, r).shift[d];
          const Index number = frame.number(cell, tiling.repeat(level, r).replicate);
          if (k >= stencil.neighbours && first < 0) first = number;
          for (const Index row : rows_of_cell[number]) (k < stencil.neighbours ? given : own).push_back(row);
        }
        if (!own.empty()) tiles[first] = {given, own};
      }
    }
    // Tiles cut by the frame's edge may start late, so take whichever are ready until none is left.
    while (std::erase_if(tiles, [&](const auto& tile) {
             auto [given, own] = tile.second;
             if (!std::ranges::all_of(given, [&](Index row) { return done[row]; })) return false;
             for (const Index row : own) {
               EXPECT_FALSE(done[row]);
               done[row] = true;
             }
             own.insert(own.end(), given.begin(), given.end());
             visit(given, own);
             return true;
           }) > 0) {
    }
  }
  EXPECT_EQ(std::ranges::count(done, true), whole.size());
}

double log_density_of(const Observations& data, const Process& process) {
  if (data.size() == 0) return 0;
  const Matrix factor = cholesky(covariance_of(data, process));
  Vector z(data.size());
  for (Index i = 0; i < z.size(); ++i)
    z[i] = data.y(i) - process.trend.at(data.output(i), data.x(i), data.covariate_values(i));
  solve_lower(factor, z);
  return -(z.squaredNorm() + log_determinant(factor) + z.size() * std::log(2 * std::numbers::pi)) / 2;
}

const BlockSettings kSmallTiles{6, 18};

TEST(SerialTiles, GiveAProductOfConditionalDensities) {
  for (const Observations& whole : framed_cases()) {
    SCOPED_TRACE(whole.size());
    const Process process = model_of(whole).at(model_of(whole).parameters(1));
    double expected = 0;
    for_each_tile_of(whole, kSmallTiles, [&](const std::vector<Index>& given, const std::vector<Index>& all) {
      expected += log_density_of(whole.with_records(whole.records(all, Eigen::all)), process) -
                  log_density_of(whole.with_records(whole.records(given, Eigen::all)), process);
    });
    const Blocks blocks(alone(), whole, kSmallTiles);
    for (const bool gradient : {true, false}) {
      reset_counters();
      const Likelihood got = blocks.engine->evaluate_one(process, {gradient});
      EXPECT_NEAR(got.value / expected, 1, 1e-11);
      EXPECT_EQ(got.values, whole.size());
      EXPECT_GT(counter("blocks.borrowers"), 0);
      EXPECT_LT(counter("blocks.stencils"), counter("blocks.blocks") * 2 / 3);
    }
  }
}

TEST(Tiles, HaveTheGradientOfTheirValueAndDependOnNeitherRanksNorRows) {
  for (Observations& whole : framed_cases()) {
    SCOPED_TRACE(whole.size());
    const ToyModel model = model_of(whole);
    const Vector parameters = model.parameters(2);
    const Blocks shared(world(), whole, kSmallTiles);
    whole.records = whole.records.colwise().reverse().eval();
    const Blocks serial(alone(), whole, kSmallTiles);
    const Matrix metric = model.at(parameters).covariance.metric(shared.layout.spacing);
    for (const Blocks* blocks : {&shared, &serial}) blocks->engine->adapt(metric);
    for (const Request& request : {Request{.scores = 30}, Request{.batch_values = 600}, Request{true, 600, 3}}) {
      const auto at = [&](const Vector& x) { return shared.engine->evaluate_one(model.at(x), request); };
      const Likelihood got = at(parameters), expected = serial.engine->evaluate_one(model.at(parameters), request);
      EXPECT_NEAR(got.value / expected.value, 1, 1e-12);
      EXPECT_LT((got.gradient() - expected.gradient()).norm(), 1e-10 * expected.gradient().norm());
      EXPECT_NEAR(shared.comm.sum(got.scores.squaredNorm()), expected.scores.squaredNorm(),
                  1e-9 * expected.scores.squaredNorm());
      const Vector direction = 1e-6 * Random(request.batch_values).normals(parameters.size());
      const double slope = (at(parameters + direction).value - at(parameters - direction).value) / 2;
      EXPECT_NEAR(got.gradient().dot(direction) / slope, 1, 1e-6);
    }
  }
}

TEST(Tiles, GiveScoresWithNearlyTheExactInformation) {
  const Observations whole = with_gaps(grid_points({110}, 0.1), 2, 1, 0.1);
  const Vector parameters = model_of(whole).parameters(3);
  const Blocks blocks(world(), whole, {6, 30});
  reset_counters();
  const Matrix got =
      information_of(blocks, model_of(whole).at(parameters), {.gradient = false, .scores = 10000, .value = false});
  EXPECT_GT(blocks.comm.sum(counter("blocks.stencils")), 0);
  EXPECT_LT(information_error(got, exact_information(whole, model_of(whole), parameters)), 0.1);
}

TEST(SerialTiles, BatchesHaveTheirSizeAndSubsetsAreUnbiased) {
  const Observations whole = with_gaps(stations_in_time(9, 200, 0.04), 1, 1, 0.1);
  const Process process = model_of(whole).at(model_of(whole).parameters(4));
  const Blocks blocks(alone(), whole, {4, 8});
  for (const Index values : {400, 800}) {
    EXPECT_NEAR(blocks.engine->evaluate_one(process, {.batch_values = values}).values, values, 0.15 * values);
  }
  Vector estimates(300);
  for (Index k = 0; k < estimates.size(); ++k) {
    estimates[k] = blocks.engine->evaluate_one(process, {false, 200, static_cast<std::uint64_t>(k)}).value;
  }
  const double error = std::sqrt((estimates.array() - estimates.mean()).square().mean() / 300);
  EXPECT_GT(error, 0);
  EXPECT_NEAR(estimates.mean(), blocks.engine->evaluate_one(process).value, 4 * error);
}

TEST(Tiles, AreNotUsedWhereValuesShareAPlaceOrKnownNoiseVaries) {
  const Observations plain = with_gaps(grid_points({300}, 0.03), 1, 1, 0);
  Observations repeated = plain, noisy = plain;
  repeated.records(7, 0) = repeated.records(8, 0);
  noisy.records(7, 2) = 0.5;
  for (const Observations* whole : {&plain, &std::as_const(repeated), &std::as_const(noisy)}) {
    const Blocks blocks(world(), *whole, kSmallTiles);
    reset_counters();
    EXPECT_EQ(blocks.engine->evaluate_one(model_of(plain).at(model_of(plain).parameters(1))).values, plain.size());
    EXPECT_EQ(blocks.comm.sum(counter("blocks.stencils")) > 0, whole == &plain);
  }
}

// With values of 0, the exact log likelihood less an approximate one is the Kullback-Leibler divergence.
TEST(SerialTiles, AreAsNearTheExactLikelihoodAsSearchedNeighboursAre) {
  for (Observations whole :
       {with_gaps(grid_points({3000}, 1 / 3000.0), 1, 1, 0.1), with_gaps(grid_points({600}, 1 / 600.0), 5, 1, 0.2),
        with_gaps(grid_points({60, 55}, 1 / 60.0), 1, 1, 0.1), with_gaps(grid_points({30, 11, 10}, 1 / 30.0), 1, 1, 0),
        with_gaps(stations_in_time(11, 320, 1 / 320.0), 1, 1, 0.1)}) {
    whole.records.col(whole.axes).setZero();
    const Blocks tiled(alone(), whole, {});
    whole.records(0, whole.axes + 1) += 1e-12;
    const Blocks searched(alone(), whole, {});
    const auto kernel = make_kernel({}, tiled.layout);
    double of_tiles = 0, of_search = 0;
    for (const std::uint64_t seed : {1, 2}) {
      const Process process{kernel->at(kernel->start() + 0.7 * Random(seed).normals(kernel->size()), Detail::centre),
                            Vector::Constant(whole.outputs, 0.02),
                            {}};
      Log log;
      const double exact =
          make_dense_engine(tiled.comm, log, whole, tiled.layout)->evaluate_one(process, {false}).value;
      const auto divergence = [&](const Blocks& blocks) {
        blocks.engine->adapt(process.covariance.metric(tiled.layout.spacing));
        return (exact - blocks.engine->evaluate_one(process, {false}).value) / static_cast<double>(whole.size());
      };
      reset_counters();
      of_tiles += divergence(tiled);
      EXPECT_GT(counter("blocks.stencils"), 0);
      of_search += divergence(searched);
    }
    EXPECT_GT(of_tiles, 0);
    EXPECT_LT(of_tiles, 1.2 * of_search) << whole.axes << " axes, outputs " << whole.outputs;
  }
}

}  // namespace
}  // namespace ggpcm::testing
