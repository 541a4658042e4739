#include "ggpcm/jobs/resources.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

namespace ggpcm {
namespace {

struct Seat {
  std::array<char, 256> host{};
  cpu_set_t cores{};
};

Seat own_seat() {
  Seat seat;
  gethostname(seat.host.data(), seat.host.size() - 1);
  sched_getaffinity(0, sizeof seat.cores, &seat.cores);
  return seat;
}

/// The seats of the ranks on this node, this one's included.
std::vector<Seat> neighbours(const Communicator& comm, const Seat& own) {
  std::vector<Seat> seats = comm.all_gather<Seat>({&own, 1});
  std::erase_if(seats, [&](const Seat& seat) { return seat.host != own.host; });
  return seats;
}

/// The node's memory, or the tightest limit on this process's control groups (version 1 or 2) and their parents.
double node_memory() {
  double bytes = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(":memory:") == std::string::npos) continue;
    const std::filesystem::path mount = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    for (auto group = std::filesystem::path(line.substr(line.find(":/") + 1)).relative_path();;
         group = group.parent_path()) {
      std::ifstream file(mount / group / (unified ? "memory.max" : "memory.limit_in_bytes"));
      if (double limit = 0; file >> limit) bytes = std::min(bytes, limit);
      if (group.empty()) break;
    }
  }
  return bytes;
}

}  // namespace

int cores_per_rank(const Communicator& comm) {
  const Seat own = own_seat();
  const auto sharing = std::ranges::count_if(neighbours(comm, own), [&](const Seat& seat) {
    cpu_set_t common;
    CPU_AND(&common, &own.cores, &seat.cores);
    return CPU_COUNT(&common) > 0;
  });
  return std::max(1, CPU_COUNT(&own.cores) / std::max(1, static_cast<int>(sharing)));
}

double memory_per_rank(const Communicator& comm) {
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  const double share = node_memory() / static_cast<double>(neighbours(comm, own_seat()).size());
  return comm.min(std::min(share, static_cast<double>(limit.rlim_cur)));
}

std::string format_bytes(double bytes) {
  constexpr double kMebibyte = 1 << 20, kGibibyte = 1 << 30;
  return bytes < kGibibyte ? fmt::format("{:.1f} MiB", bytes / kMebibyte)
                           : fmt::format("{:.1f} GiB", bytes / kGibibyte);
}

}  // namespace ggpcm
