#include "ggpcm/parallel/profile.hpp"

#include <sys/resource.h>

#include <sstream>

namespace ggpcm {
namespace {

std::map<std::string, double, std::less<>>& counters() {
  static std::map<std::string, double, std::less<>> all;
  return all;
}

}  // namespace

void add_to_counter(std::string_view name, double amount) {
  auto entry = counters().find(name);
  if (entry == counters().end()) entry = counters().emplace(name, 0.0).first;
  entry->second += amount;
}

double counter(std::string_view name) {
  const auto entry = counters().find(name);
  return entry == counters().end() ? 0.0 : entry->second;
}

void reset_counters() { counters().clear(); }

double peak_memory_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return 1024.0 * static_cast<double>(usage.ru_maxrss);
}

std::map<std::string, std::vector<double>> gather_counters(const Communicator& comm) {
  auto mine = counters();
  mine["memory.peak_bytes"] = peak_memory_bytes();
  std::string names;
  for (const auto& [name, value] : mine) names += name + '\n';
  const std::vector<char> all_names = comm.all_gather<char>(names);

  std::map<std::string, std::vector<double>> result;
  std::istringstream lines(std::string(all_names.begin(), all_names.end()));
  for (std::string name; std::getline(lines, name);) result[name];
  for (auto& [name, values] : result) values = comm.all_gather<double>({&mine[name], 1});
  return result;
}

}  // namespace ggpcm
