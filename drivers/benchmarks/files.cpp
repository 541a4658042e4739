// Writes a table of four columns as CSV and as HDF5, reads it back, and prints times and memory.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <ctime>
#include <filesystem>

#include "ggpcm/io/table_reader.hpp"
#include "ggpcm/io/table_writer.hpp"
#include "ggpcm/parallel/profile.hpp"
#include "harness.hpp"

namespace {

using namespace ggpcm;

constexpr Index kRowsAtOnce = 1 << 18;

void write_table(const Communicator& comm, const std::string& path, Index rows) {
  const auto writer = create_table(comm, {path, "sample", {{{"x"}, {"y"}}}, {{"a"}, {"b"}}, rows});
  for (Index first = 0; first < rows; first += kRowsAtOnce) {
    const Index count = comm.share(std::min(kRowsAtOnce, rows - first)).size();
    const auto six_digits = [&]() -> RowMatrix { return (1e6 * RowMatrix::Random(count, 2)).array().round() / 1e3; };
    writer->append({{}, six_digits()}, six_digits());
  }
  writer->finish();
}

void read_in_pieces(const Communicator& comm, const std::string& path) {
  Log log;
  const auto reader = open_table(comm, log, {path, {"x", "y"}});
  for (Index first = 0; first < reader->rows(); first += kRowsAtOnce) {
    static_cast<void>(reader->read({first, std::min(first + kRowsAtOnce, reader->rows())}));
  }
}

void measure(const Communicator& comm, const std::string& what, const std::function<void()>& work) {
  const PhaseTimer timer("benchmark");
  const std::clock_t start = std::clock();
  work();
  const double cpu = comm.max(static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  const double peak = comm.max(peak_memory_bytes());
  if (!comm.is_root()) return;
  fmt::print("{:10} {:5.2f} s; per rank {:5.2f} s of CPU, peak {:.0f} MiB\n", what, timer.seconds(), cpu,
             peak / (1 << 20));
}

int run(const Communicator& comm, int argc, char** argv) {
  Index rows = 10'000'000;
  std::string folder = ".";
  CLI::App app("Speed and memory of reading and writing tables");
  app.add_option("--rows", rows)->check(CLI::PositiveNumber);
  app.add_option("--folder", folder, "Where to put the files")->check(CLI::ExistingDirectory);
  CLI11_PARSE(app, argc, argv);
  for (const std::string format : {"h5", "csv"}) {
    const std::string path = fmt::format("{}/bench_files.{}", folder, format);
    measure(comm, "write " + format, [&] { write_table(comm, path, rows); });
    measure(comm, "read " + format, [&] { read_in_pieces(comm, path); });
    if (comm.is_root()) std::filesystem::remove(path);
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) { return benchmark_main(argc, argv, run); }
