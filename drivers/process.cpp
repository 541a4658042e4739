#include "process.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <csignal>

namespace ggpcm::command {
namespace {

std::atomic<bool> stop_flag = false;
cpu_set_t allowed_cores;
bool narrowed = false;

// OpenBLAS starts a thread for each core that it may run on as soon as it is loaded: on a full node, ranks x cores of
// them. This runs before any library's constructor, and shows it one core. The pool still grows when asked to.
void narrow_cores(int /*argc*/, char** /*argv*/, char** /*environment*/) {
  if (sched_getaffinity(0, sizeof allowed_cores, &allowed_cores) != 0) return;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  narrowed = sched_setaffinity(0, sizeof one, &one) == 0;
}
[[gnu::section(".preinit_array"), gnu::used]] const auto kBeforeLibraries = narrow_cores;

}  // namespace

void restore_cores() {
  if (narrowed) sched_setaffinity(0, sizeof allowed_cores, &allowed_cores);
}

void allow_many_files() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 1 << 16));
  setrlimit(RLIMIT_NOFILE, &limit);
}

void catch_stop_signals() {
  struct sigaction action {};
  action.sa_handler = [](int) { stop_flag = true; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGUSR1, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

bool stop_signal_received() { return stop_flag; }

}  // namespace ggpcm::command
