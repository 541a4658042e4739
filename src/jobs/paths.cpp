#include "jobs/paths.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "io/arrays/array_group.hpp"

namespace ggpcm {
namespace {

namespace fs = std::filesystem;

bool present(const fs::path& path) {
  std::error_code unreachable;
  return fs::exists(path, unreachable);
}

}  // namespace

std::string without_group(const std::string& path) { return io::DataPath(path).file; }

bool file_exists(const Communicator& comm, const std::string& path) {
  return comm.any(comm.is_root() && present(without_group(path)));
}

std::string file_stamp(const Communicator& comm, const std::string& path) {
  std::string stamp;
  comm.together([&] {
    const fs::path file = without_group(path);
    if (!comm.is_root() || !present(file)) return;
    stamp = fmt::format("{} {}", fs::file_size(file), fs::last_write_time(file).time_since_epoch().count());
  });
  comm.broadcast(stamp);
  return stamp;
}

void remove_file(const Communicator& comm, const std::string& path) {
  comm.together([&] {
    if (comm.is_root()) fs::remove(path);
  });
}

}  // namespace ggpcm
