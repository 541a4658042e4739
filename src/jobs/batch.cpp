#include "ggpcm/jobs/batch.hpp"

#include <algorithm>
#include <array>

#include "jobs/text.hpp"

namespace ggpcm {

double parse_duration(const std::string& text) {
  const auto field = [&](std::string_view digits) {
    const std::optional<double> value = parse_as<double>(digits);
    const auto colons = std::ranges::count(text, ':');
    if (!value || *value < 0 || colons < 1 || colons > 2)
      throw InputError("'" + text + "' is not a time like HH:MM:SS");
    return *value;
  };
  std::string_view rest = text;
  double days = 0, seconds = 0;
  if (const std::size_t dash = rest.find('-'); dash != std::string::npos) {
    days = field(std::ranges::count(text, ':') == 2 ? rest.substr(0, dash) : "");
    rest.remove_prefix(dash + 1);
  }
  for (std::size_t colon = 0; colon != std::string::npos; rest.remove_prefix(colon + 1)) {
    colon = rest.find(':');
    seconds = 60 * seconds + field(rest.substr(0, colon));
  }
  return 86400 * days + seconds;
}

Pacer::Pacer(const Communicator& comm, const BatchOptions& options)
    : comm_(comm), options_(options), last_step_(seconds()), last_save_(last_step_) {}

double Pacer::seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - options_.start).count();
}

bool Pacer::must_stop_before(double work) const {
  const double margin = work + 2 * longest_save_ + std::min(0.05 * options_.time_limit, 30.0);
  return (options_.time_limit > 0 && seconds() + margin > options_.time_limit) ||
         (options_.stop_requested && options_.stop_requested());
}

bool Pacer::must_stop() const { return must_stop_before(0); }

bool Pacer::after_step(const std::function<void()>& save) {
  const double now = seconds();
  longest_step_ = std::max(longest_step_, now - last_step_);
  const bool due = now - last_save_ >= options_.checkpoint_every;

  enum Action { carry_on, checkpoint, stop };
  const int action = comm_.max(must_stop_before(2 * longest_step_) ? stop : due ? checkpoint : carry_on);
  if (action != carry_on) {
    save();
    last_save_ = seconds();
    longest_save_ = std::max(longest_save_, last_save_ - now);
  }
  last_step_ = seconds();
  return action != stop;
}

}  // namespace ggpcm
