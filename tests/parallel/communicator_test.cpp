#include <gtest/gtest.h>

#include "ggpcm/parallel/profile.hpp"
#include "support/world.hpp"

namespace ggpcm::testing {
namespace {

TEST(Communicator, ReducesAndCounts) {
  const Communicator comm = world();
  const Index ranks = comm.size(), rank = comm.rank();
  EXPECT_EQ(comm.sum(rank), ranks * (ranks - 1) / 2);
  EXPECT_EQ(comm.offset(rank), rank * (rank - 1) / 2);
  EXPECT_EQ(comm.max(comm.rank()), ranks - 1);
  EXPECT_EQ(comm.min(2.0 + comm.rank()), 2);
  EXPECT_TRUE(comm.any(comm.is_root()));
  EXPECT_FALSE(comm.any(false));
  EXPECT_EQ(comm.sum(comm.share(2).size()), 2);
  EXPECT_EQ(comm.split(comm.rank() % 2).size(), (ranks + 1 - rank % 2) / 2);
}

TEST(Communicator, MovesListsOfAnyLength) {
  const Communicator comm = world();
  std::vector<int> all, leaving;
  std::vector<Index> counts;
  for (int rank = 0; rank < comm.size(); ++rank) {
    all.insert(all.end(), rank, rank);
    leaving.insert(leaving.end(), comm.rank(), rank);  // rank 0 sends nothing
    counts.push_back(comm.rank());
  }
  EXPECT_EQ(comm.all_gather<int>(std::vector<int>(comm.rank(), comm.rank())), all);
  EXPECT_EQ(comm.exchange<int>(leaving, counts), std::vector<int>(all.size(), comm.rank()));
  EXPECT_EQ(counts.back(), comm.size() - 1);
  std::string text = comm.is_root() ? "from the root" : "";
  comm.broadcast(text);
  EXPECT_EQ(text, "from the root");
}

TEST(Communicator, AnErrorOnOneRankReachesAll) {
  const Communicator comm = world();
  try {
    comm.together([&] {
      if (comm.rank() == comm.size() - 1) throw InputError("row 7 is bad");
    });
    ADD_FAILURE() << "nothing was thrown";
  } catch (const InputError& error) {
    EXPECT_STREQ(error.what(), "row 7 is bad");
  }
  const auto fail_on_root = [&] {
    if (comm.is_root()) throw NumericalError("singular");
  };
  EXPECT_THROW(comm.together(fail_on_root), NumericalError);
}

TEST(Communicator, ProgramsEndWithTheStatusOfTheirError) {
  const Communicator comm = world();
  EXPECT_EQ(run_program(comm, "test", [] { return 75; }), 75);
  EXPECT_EQ(run_program(comm, "test", []() -> int { throw InputError("bad input, as intended"); }), 2);
  EXPECT_EQ(run_program(comm, "test", []() -> int { throw std::runtime_error("a failure, as intended"); }), 1);
}

TEST(Profile, GathersCountersThatOnlySomeRanksHave) {
  const Communicator comm = world();
  reset_counters();
  if (comm.rank() == comm.size() - 1) add_to_counter("last.only", 3);
  std::vector<double> expected(comm.size());
  expected.back() = 3;
  EXPECT_EQ(gather_counters(comm).at("last.only"), expected);
}

TEST(Profile, CommunicatorsWithTheirOwnCountersSeeOnlyTheirOwnWork) {
  Counters first, second;
  const Communicator one(MPI_COMM_WORLD, first), other(MPI_COMM_WORLD, second);
  reset_counters();
  add_to_counter("process.only", 1);
  (void)one.sum(1.0);
  (void)one.split(0).sum(1.0);
  { const PhaseTimer timer(other.counters(), "other"); }

  EXPECT_EQ(first.all(), (Counters::Totals{{"mpi.bytes", 16}, {"mpi.messages", 2}}));
  EXPECT_EQ(second.all().size(), 1U);
  const auto gathered = gather_counters(other);
  EXPECT_TRUE(gathered.contains("seconds.other"));
  EXPECT_FALSE(gathered.contains("process.only"));
  EXPECT_EQ(process_counters().all(), (Counters::Totals{{"process.only", 1}}));
}

}  // namespace
}  // namespace ggpcm::testing
