#include "jobs/fit_progress.hpp"

#include <fmt/core.h>

namespace ggpcm {

void FitProgress::show(const Step& step) {
  last_step_ = pacer_.seconds();
  share_ = std::max(share_, step.share_done);
  if (!first_) first_ = {share_, last_step_};
  std::string text = fmt::format("{}: iteration {}, free energy {:.8g}, {:.0f} s", step.stage, step.iteration,
                                 step.free_energy + log_jacobian_, last_step_);
  if (share_ > 0) text += fmt::format(", {:.0f}% done", 100 * share_);
  if (share_ > first_->share) {
    text +=
        fmt::format(", about {:.0f} s left", (last_step_ - first_->seconds) * (1 - share_) / (share_ - first_->share));
  }
  log_.progress(text);
}

}  // namespace ggpcm
