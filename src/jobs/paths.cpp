#include "jobs/paths.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

namespace ggpcm {
namespace {

namespace fs = std::filesystem;

bool present(const fs::path& path) {
  std::error_code unreachable;
  return fs::exists(path, unreachable);
}

fs::path without_group(const std::string& path) { return present(path) ? path : path.substr(0, path.rfind(":/")); }

}  // namespace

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

void check_output(const Communicator& comm, const std::string& output, const std::vector<std::string>& inputs) {
  comm.together([&] {
    if (!comm.is_root()) return;
    if (output.empty()) throw InputError("name the output file with -o");
    const fs::path folder = fs::absolute(output).parent_path();
    if (!present(folder)) throw InputError(fmt::format("cannot write '{}': its folder does not exist", output));
    if (access(folder.c_str(), W_OK) != 0)
      throw InputError(fmt::format("cannot write '{}': its folder is read-only", output));
    if (!present(output)) return;
    if (!fs::is_regular_file(output))
      throw InputError(fmt::format("cannot write '{}': it is not an ordinary file", output));
    for (const std::string& input : inputs) {
      const fs::path file = without_group(input);
      if (present(file) && fs::equivalent(file, output)) {
        throw InputError(fmt::format("the output '{}' would overwrite an input of this job", output));
      }
    }
  });
}

}  // namespace ggpcm
