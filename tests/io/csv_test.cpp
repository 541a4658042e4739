#include <fmt/core.h>

#include <random>

#include "io/scratch.hpp"
#include "io/text/cells.hpp"

namespace ggpcm::testing {
namespace {

using Csv = Scratch;
using Names = std::vector<std::string>;

TEST_F(Csv, EverySpellingOfATableGivesTheSameRows) {
  const Rows expected{{0, 1.5, -2}, {0.25, kGap, 3000}, {1, 2.125, 4}};
  for (const char* text : {
           "t,a,b\n0,1.5,-2\n0.25,,3000\n1,2.125,4\n",
           "t,a,b\r\n0,1.5,-2\r\n0.25,NA,3e3\r\n1,2.125,+4",
           "t,a,b\r0,1.5,-2\r0.25,NaN,3000\r1,2.125,4\r",
           "\xef\xbb\xbft;a;b\n0;1,5;-2\n0,25;;3.000\n1;2,125;4\n",
           "sep=;\nt;a;b\n0;1.5;-2\n0.25;#N/A;3000\n1;2.125;4\n",
           "t\ta\tb\n0\t1.5\t\u22122\n0.25\t\t3 000\n1\t2.125\t4\n",
           "\"t\",\"a\",\"b\"\n\"0\",\"1.5\",\"-2\"\n\"0.25\",\"\",\"3,000\"\n\"1\",\"2.125\",\"4\"\n",
           "t,a,b\n0,\"1,5\",-2\n\"0,25\",,3000\n1,\"2,125\",4\n",
           "Survey of the bay, 2024\nStation,12\n\nt,a,b\n0,1.5,-2\n\n,,\n0.25,,3000\n1,2.125,4\n\n\n",
           "2024,,\nt,a,b\n0,1.5,-2\n0.25,,3000\n1,2.125,4\n",
           "t , a , b,\n0 , 1.5 , -2,\n0.25 , , 3000,\n1 , 2.125 , 4,\n",
           "# t a b\n0 1.5 -2\n  0.25  nan 3000 \n# a remark\n1 2.125 4\n",
           "t,a,b\ns,m,kg\n0,1.5,-2\n0.25,,3000\n1,2.125,4\n",
           ",t,a,b\n0,0,1.5,-2\n1,0.25,,3000\n2,1,2.125,4\n",
           "t,note,a,b\n0,\"one; two,\n\"\"three\"\"\",1.5,-2\n0.25,5\" nail,,3000\n1,,2.125,4\n",
           "t,a,b\n0,1.5,-2\nt,a,b\n0.25,,3000\n1,2.125,4\n",
       }) {
    const Table table = read_table(comm, log, {write(text), {"t"}});
    EXPECT_EQ(rows_of(table), expected) << text;
    EXPECT_EQ(names_of(table.schema.outputs), (Names{"a", "b"})) << text;
  }
}

TEST_F(Csv, BadFilesAreRefusedWithTheirCause) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "is empty"},
           {"t,a\n", "no rows"},
           {"x,a\n1,2\n", "no column 't' (--inputs); it has x, a"},
           {"t,a,b\n1,2,3\n\n2,oops,3\n3,4,5\n", "line 4, column 'a': 'oops' is not a number"},
           {"t,a,b\n1,2..5,3\n2,1,3\n3,4,5\n", "line 2, column 'a': '2..5' is not a number"},
           {"t,a\n1,2\n2,-inf\n", "line 3, column 'a': the value is infinite"},
           {"t,a\n1,2\n1e999,3\n", "line 3, column 't': the value is infinite"},
           {"t,a\n1,2\n2,3\n3,4,5\n4,5\n", "line 4: the row has 3 cells, but the header has 2"},
           {"t,a\n1,2\n2,\"3\n3,4\n", "line 3: a quote is opened and never closed"},
           {"t,a,a\n1,2,3\n", "two outputs"},
           {"t,a\n01/02/2024,1\n02/02/2024,2\n", "line 2, column 't': '01/02/2024' is ambiguous"},
           {"t,a\n2023-02-28,1\n2023-02-29,2\n2023-03-01,2\n", "line 3, column 't': '2023-02-29' is not a date"},
           {"t\ta\n1\t1,234\n2\t2,500\n", "'1,234' is ambiguous"},
           {"t,a\n1,x\n2,y\n", "no numbers left"},
           {"t,\xb0\x43\n1,2\n", "not UTF-8"},
           {"\x1f\x8b\x08", "gzip"},
       }) {
    EXPECT_TRUE(mentions(refusal({write(text), {"t"}}), cause));
  }
  EXPECT_TRUE(mentions(refusal({path("absent.csv"), {"t"}}), "absent.csv': No such file"));
  EXPECT_TRUE(mentions(refusal({folder, {"t"}}), "directory"));
}

TEST_F(Csv, DatesCountSecondsInUniversalTime) {
  const Table table = read_table(
      comm, log,
      {write("t,a\n1970-01-02,1\n2000-01-01T01:30:00+01:30,2\n2000-01-01 00:00:00.25,3\n1969-12-31T23:59Z,4\n"),
       {"t"}});
  EXPECT_TRUE(table.schema.inputs[0].is_date);
  EXPECT_EQ(rows_of(table), (Rows{{86400, 1}, {946684800, 2}, {946684800.25, 3}, {-60, 4}}));
  EXPECT_EQ(rows_of({write("t,a\n01/02/1970,1\n01/13/1970,2\n"), {"t"}}), (Rows{{86400, 1}, {12 * 86400, 2}}));
  EXPECT_EQ(rows_of({write("t,a\n01/02/1970,1\n13/01/1970,2\n"), {"t"}}), (Rows{{31 * 86400, 1}, {12 * 86400, 2}}));
}

TEST_F(Csv, LongTablesHaveOneOutputForEachLabel) {
  DataSource source{.path = write("t,site,v,err\n0,s10,1,0.5\n0,s2,2,0.25\n1,s2,3,\n"),
                    .inputs = {"t"},
                    .noise_sd = {"v=err"},
                    .output_dim = "site"};
  const Table table = read_table(comm, log, source);
  EXPECT_EQ(names_of(table.schema.outputs), (Names{"s2", "s10"}));
  EXPECT_EQ(gathered({table.outputs, table.noise_sd}), (Rows{{kGap, 1, 0, 0.5}, {2, kGap, 0.25, 0}, {3, kGap, 0, 0}}));
  source.outputs = {"s10"};
  EXPECT_EQ(rows_of(source), (Rows{{0, 1}, {0, kGap}, {1, kGap}}));
}

TEST_F(Csv, SelectionsKeepTheirEndsAndReplicatesAreSorted) {
  DataSource source{.path = write("day,trial,kind,a\n2024-01-01T06:00,10,x,1\n2024-01-02T06:00,9,x,2\n"
                                  "2024-01-03T06:00,10,x,3\n2024-01-03T06:00,8,y,4\n2024-01-04T06:00,7,x,5\n"),
                    .inputs = {"day"},
                    .select = {"day=2024-01-03T06:00:2024-01-02T06:00", "kind=x"},
                    .replicate = "trial"};
  const Table table = read_table(comm, log, source);
  EXPECT_EQ(gathered({table.outputs}), (Rows{{2}, {3}}));
  EXPECT_EQ(table.schema.replicates, (Names{"9", "10"}));
  EXPECT_EQ(comm.all_gather<int>(table.replicates), (std::vector{0, 1}));
  source.select = {"kind=z"};
  EXPECT_TRUE(mentions(refusal(source), "passes --select kind=z"));
}

TEST_F(Csv, ARowWithoutAPlaceIsLeftOutOfTrainingButStopsAPrediction) {
  DataSource source{write("t,a\n0,1\n,2\n2,3\n"), {"t"}};
  EXPECT_EQ(rows_of(source), (Rows{{0, 1}, {2, 3}}));
  EXPECT_TRUE(mentions(log.warnings().at(0), "line 3, column 't'"));
  source.inputs_only = true;
  EXPECT_TRUE(mentions(refusal(source), "line 3, column 't'"));
  EXPECT_EQ(rows_of({.path = write("t\n0,5\n1,5\n"), .inputs = {"t"}, .inputs_only = true}), (Rows{{0.5}, {1.5}}));
}

// Notes with line breaks and rows of numbers inside them mislead a rank that starts in the middle of the file.
TEST_F(Csv, RandomTablesReadBackInAnyRange) {
  std::mt19937_64 random(7);
  const auto below = [&](Index limit) { return static_cast<Index>(random() % limit); };
  for (int trial = 0; trial < 40; ++trial) {
    const char delimiter = ",;\t|"[below(4)];
    const std::string end = std::vector{"\n", "\r\n", "\r"}[below(3)];
    const bool decimal_comma = delimiter == ';' && below(2) == 0;
    std::string text = fmt::format("t{0}note{0}a{1}", delimiter, end);
    Rows expected;
    for (Index row = 0, rows = trial == 0 ? 20000 : 1 + below(40); row < rows; ++row) {
      std::string note = "x";
      for (Index k = below(6); k > 0; --k)
        note +=
            std::vector<std::string>{"\"", end, {delimiter}, "7", fmt::format("\n1{0}2{0}3\n", delimiter)}[below(5)];
      const double value =
          below(5) == 0 ? kGap : std::ldexp(std::normal_distribution()(random), static_cast<int>(below(200)) - 100);
      std::string cell = value == kGap ? "" : io::format_number(value);
      if (decimal_comma) std::ranges::replace(cell, '.', ',');
      text += fmt::format("{1}{0}{2}{0}{3}{4}{5}", delimiter, row, io::text_cell(note), cell, end,
                          below(9) == 0 ? end : "");
      if (row >= trial % 2) expected.push_back({static_cast<double>(row), value});
    }
    if (expected.empty()) continue;
    const auto reader = open_table(
        comm, log,
        {.path = write(text), .inputs = {"t"}, .outputs = {"a"}, .select = trial % 2 == 1 ? Names{"t=1:"} : Names{}});
    ASSERT_EQ(reader->rows(), std::ssize(expected)) << text;
    const Index cut = below(reader->rows() + 1);
    const Table tail = reader->read({cut, reader->rows()});
    EXPECT_EQ(tail.rows(), comm.share(reader->rows() - cut).size());
    EXPECT_EQ(rows_of(tail), Rows(expected.begin() + cut, expected.end()));
    EXPECT_EQ(rows_of(reader->read({0, cut})), Rows(expected.begin(), expected.begin() + cut));
  }
}

}  // namespace
}  // namespace ggpcm::testing
