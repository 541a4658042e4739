#include <numeric>

#include "ggpcm/io/array_file.hpp"
#include "ggpcm/io/table_writer.hpp"
#include "io/cf/conventions.hpp"
#include "io/scratch.hpp"

namespace ggpcm::testing {
namespace {

using Names = std::vector<std::string>;

/// v(time, channel, y, x) counts its elements, and height(y) lies on one dimension only.
class Grid : public Scratch {
 protected:
  Grid() {
    std::vector<double> counting(3 * 2 * 4 * 5);
    std::iota(counting.begin(), counting.end(), 0.0);
    write_array_file(comm, file,
                     {{"time", {"time"}, {3}, {0, 1, 2}, {}, "days since 1970-01-01"},
                      {"channel", {"channel"}, {2}, {}, {"left", "right"}},
                      {"y", {"y"}, {4}, {30, 20, 10, 0}},
                      {"v", {"time", "channel", "y", "x"}, {3, 2, 4, 5}, counting, {}, "K"},
                      {"height", {"y"}, {4}, {5, 6, 7, 8}}},
                     {});
  }
  static double v(int time, int channel, int y, int x) { return ((time * 2 + channel) * 4 + y) * 5 + x; }

  const std::string file = path("grid.nc");
};

TEST_F(Grid, AnyRangeOfASelectionMatchesDirectIndexing) {
  const auto reader = open_table(comm, log,
                                 {.path = file,
                                  .inputs = {"x", "time", "y"},
                                  .covariates = {"height"},
                                  .select = {"y=0:10", "y=30", "x=0.5:1.5"},
                                  .step = {"x=0.5"},
                                  .output_dim = "channel"});
  Rows expected;
  for (int time = 0; time < 3; ++time) {
    for (const int y : {0, 2, 3}) {
      for (int x = 1; x < 4; ++x)
        expected.push_back({0.5 * x, 86400.0 * time, 30.0 - 10 * y, v(time, 0, y, x), v(time, 1, y, x), 5.0 + y});
    }
  }
  ASSERT_EQ(reader->rows(), std::ssize(expected));
  EXPECT_EQ(names_of(reader->schema().outputs), (Names{"left", "right"}));
  EXPECT_EQ(reader->schema().grid.at(1).coordinates, (std::vector<double>{30, 10, 0}));
  for (Index begin = 0; begin < reader->rows(); begin += 2) {
    for (Index end = begin; end <= reader->rows(); end += 5) {
      const Table table = reader->read({begin, end});
      EXPECT_EQ(gathered({table.inputs, table.outputs, table.covariates}),
                Rows(expected.begin() + begin, expected.begin() + end));
    }
  }
}

TEST_F(Grid, DimensionsWithoutAnotherRoleAreTheInputs) {
  const Table table =
      read_table(comm, log, {.path = file, .select = {"time=1970-01-02"}, .step = {"x=1"}, .replicate = "channel"});
  EXPECT_EQ(names_of(table.schema.inputs), (Names{"y", "x"}));
  EXPECT_EQ(table.schema.replicates, (Names{"left", "right"}));
  EXPECT_EQ(table.schema.grid.at(0).role, Dimension::Role::replicate);
  EXPECT_EQ(rows_of(table).at(27), (std::vector<double>{20, 2, v(1, 1, 1, 2)}));
  EXPECT_EQ(comm.all_gather<int>(table.replicates).at(27), 1);
}

TEST_F(Grid, WhatIsUnclearIsRefused) {
  EXPECT_TRUE(mentions(refusal({file, {"y", "x", "time"}, {"v"}}), "also varies along 'channel'"));
  EXPECT_TRUE(mentions(refusal({.path = file, .select = {"y=15"}}), "whose values are 30, 20, 10, 0"));
  EXPECT_TRUE(mentions(refusal({.path = file, .step = {"y=2"}}), "has coordinates"));
  EXPECT_TRUE(mentions(refusal({file, {"z"}}), "no column 'z'"));
  EXPECT_TRUE(mentions(refusal({file + ":/inner"}), "no group '/inner'"));
  const std::string whole = text_of("grid.nc");
  EXPECT_TRUE(mentions(refusal({write(whole.substr(0, whole.size() - 8), "cut.nc")}), "truncated"));
}

TEST_F(Grid, AWrittenGridReadsBackOnTheSameCoordinates) {
  DataSource source{.path = file, .select = {"x=3"}, .replicate = "channel"};
  const Table table = read_table(comm, log, source);
  const auto writer = create_table(comm, {path("out.nc"), "prediction", table.schema, {{"v_mean", "K"}}, 24});
  writer->append(table, table.outputs);
  writer->finish();
  const Table back = read_table(comm, log, {.path = path("out.nc"), .replicate = "channel"});
  EXPECT_EQ(rows_of(back), rows_of(table));
  EXPECT_EQ(back.schema.replicates, table.schema.replicates);
  EXPECT_TRUE(back.schema.inputs.at(0).is_date);
  EXPECT_EQ(back.schema.outputs.at(0).units, "K");
}

TEST(SerialEvenness, OnlyRoundingIsSmoothedAway) {
  std::vector<double> rounded{0, 1.001, 1.999, 3}, uneven{0, 1.01, 2, 3}, skipping{0, 1, 3, 4};
  io::make_even_within(rounded, 0.002);
  io::make_even_within(uneven, 0.002);
  io::make_even_within(skipping, 2);
  EXPECT_EQ(rounded, (std::vector<double>{0, 1, 2, 3}));
  EXPECT_EQ(uneven[1], 1.01);
  EXPECT_EQ(skipping[1], 1);
}

}  // namespace
}  // namespace ggpcm::testing
