#include "ggpcm/parallel/profile.hpp"

#include <sys/resource.h>

#include <sstream>

namespace ggpcm {

void Counters::add(std::string_view name, double amount) {
  auto entry = totals_.find(name);
  if (entry == totals_.end()) entry = totals_.emplace(name, 0.0).first;
  entry->second += amount;
}

double Counters::get(std::string_view name) const {
  const auto entry = totals_.find(name);
  return entry == totals_.end() ? 0.0 : entry->second;
}

Counters& process_counters() {
  static Counters counters;
  return counters;
}

void add_to_counter(std::string_view name, double amount) { process_counters().add(name, amount); }
double counter(std::string_view name) { return process_counters().get(name); }
void reset_counters() { process_counters().reset(); }

double peak_memory_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return 1024.0 * static_cast<double>(usage.ru_maxrss);
}

std::map<std::string, std::vector<double>> gather_counters(const Communicator& comm) {
  Counters::Totals mine = comm.counters().all();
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
