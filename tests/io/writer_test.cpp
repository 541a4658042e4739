#include <sys/resource.h>

#include <csignal>

#include "ggpcm/io/record_file.hpp"
#include "ggpcm/io/table_writer.hpp"
#include "io/scratch.hpp"

namespace ggpcm::testing {
namespace {

/// Makes this process's writes fail beyond a size, as a full disk does.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    std::signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{std::min(bytes, before_.rlim_cur), before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() { setrlimit(RLIMIT_FSIZE, &before_); }

 private:
  rlimit before_{};
};

class Writer : public Scratch {
 protected:
  [[nodiscard]] OutputPlan plan(const std::string& name, Index rows) const {
    Schema places{{{"when", "", true}}, {}, {}, "trial", {"-1+2", "a,\"b\""}};
    return {path(name), "prediction", places, {{"=y"}}, rows};
  }

  /// The share of the rows that falls to this rank of `ranks`.
  static Table rows_in(const Communicator& ranks, Range range) {
    const Range mine = ranks.share(range.size());
    Table table{{}, RowMatrix(mine.size(), 1), RowMatrix(mine.size(), 1)};
    for (Index i = 0; i < mine.size(); ++i) {
      const Index row = range.begin + mine.begin + i;
      table.inputs(i, 0) = 0.5 * static_cast<double>(row);
      table.outputs(i, 0) = row == 1 ? std::nan("") : static_cast<double>(row) / 3;
      table.replicates.push_back(static_cast<int>(row % 2));
    }
    return table;
  }

  static void append(const Communicator& ranks, TableWriter& writer, Range range) {
    const Table table = rows_in(ranks, range);
    writer.append(table, table.outputs);
  }

  void write_all(const std::string& name, Index rows) const {
    const auto writer = create_table(comm, plan(name, rows));
    append(comm, *writer, {0, rows});
    writer->finish();
  }
};

TEST_F(Writer, CsvKeepsDatesAsDatesAndNamesAsText) {
  write_all("out.csv", 2);
  EXPECT_EQ(text_of("out.csv"),
            "trial,when,'=y\n'-1+2,1970-01-01T00:00:00Z,0\n\"a,\"\"b\"\"\",1970-01-01T00:00:00.500Z,\n");
}

TEST_F(Writer, ASavedRunContinuesOnOtherRanksAndReadsBack) {
  for (const std::string name : {"out.csv", "out.h5"}) {
    if (comm.is_root()) {
      const Communicator one = alone();
      const auto writer = create_table(one, plan(name, 11));
      append(one, *writer, {0, 4});
      write_record_file(one, path("save.h5"), writer->save_point());
      append(one, *writer, {100, 107});  // after the save point, so to be forgotten
    }
    EXPECT_FALSE(exists(name));
    const auto writer = create_table(comm, plan(name, 11), read_record_file(comm, path("save.h5")));
    append(comm, *writer, {4, 5});
    append(comm, *writer, {5, 11});
    writer->finish();
    const Table back = read_table(comm, log, {.path = path(name), .inputs = {"when"}, .replicate = "trial"});
    EXPECT_EQ(rows_of(back), rows_of(rows_in(comm, {0, 11}))) << name;
    EXPECT_EQ(back.replicates, rows_in(comm, {0, 11}).replicates);
    EXPECT_EQ(back.schema.replicates, plan(name, 11).places.replicates);
    EXPECT_EQ(back.schema.outputs.at(0).name, "=y");
    EXPECT_FALSE(exists(name + ".partial"));
  }
}

TEST_F(Writer, AFailureOnAnyRankLeavesTheEarlierFileAndNothingElse) {
  for (const std::string name : {"out.csv", "out.h5"}) {
    write("earlier", name);
    for (const int failing : {0, comm.size() - 1}) {
      const FileSizeLimit limit(comm.rank() == failing ? 1000 : RLIM_INFINITY);
      EXPECT_THROW(write_all(name, 2000), std::runtime_error);
      const Table table = rows_in(comm, {0, 2000});
      EXPECT_THROW(write_record_file(comm, path(name), {}, &table), std::runtime_error);
    }
    EXPECT_EQ(text_of(name), "earlier");
    EXPECT_FALSE(exists(name + ".partial"));
  }
}

TEST_F(Writer, BadPathsAndClashingNamesAreRefused) {
  EXPECT_THROW(write_all("no/such/folder.h5", 1), InputError);
  EXPECT_THROW(write_all(".", 1), InputError);
  OutputPlan clashing = plan("out.csv", 1);
  clashing.fields.push_back({"when"});
  EXPECT_THROW(static_cast<void>(create_table(comm, clashing)), InputError);
}

TEST_F(Writer, ARecordAndItsTableReadBackExactly) {
  Record record;
  record.put("kernel", std::string("a name that is also a group's"));
  record.put("kernel", 2.5);
  record.put("kernel/weights", Matrix(Matrix::Random(3, 2)));
  record.put("row", Matrix(Matrix::Random(1, 3)));
  record.put("odd//name/", Matrix(0, 3));
  record.texts["none"] = {};
  record.texts["several"] = {"", "°C"};
  Table table = rows_in(comm, {0, 3});
  table.schema = plan("", 0).places;
  table.schema.grid.push_back({{"when", "s"}, Dimension::Role::replicate, {1, 0}, record});
  write_record_file(comm, path("model.h5"), record, &table);

  const Record back = read_record_file(comm, path("model.h5"));
  EXPECT_EQ(back.texts, record.texts);
  ASSERT_EQ(back.matrices.size(), record.matrices.size());
  for (const auto& [name, matrix] : record.matrices) {
    ASSERT_EQ(back.matrix(name).cols(), matrix.cols());
    EXPECT_TRUE(back.matrix(name) == matrix) << name;
  }
  const Table embedded = read_embedded_table(comm, path("model.h5")).value();
  EXPECT_EQ(rows_of(embedded), rows_of(table));
  EXPECT_EQ(embedded.replicates, table.replicates);
  EXPECT_EQ(embedded.schema.to_record().texts, table.schema.to_record().texts);
  EXPECT_EQ(embedded.schema.grid.at(0).coordinates, table.schema.grid[0].coordinates);

  write_record_file(comm, path("model.h5"), record);
  EXPECT_FALSE(read_embedded_table(comm, path("model.h5")));
  EXPECT_TRUE(is_record_file(comm, path("model.h5")));
  write_all("out.h5", 1);
  EXPECT_FALSE(is_record_file(comm, path("out.h5")));
  EXPECT_THROW(static_cast<void>(read_record_file(comm, path("out.h5"))), InputError);
}

}  // namespace
}  // namespace ggpcm::testing
