// The stages that try a larger structure, and keep it if the evidence supports it. Each then begins the next stage.
#pragma once

#include "inference/fitting.hpp"

namespace ggpcm {

void add_delays(Fitting& fit);
void add_lines(Fitting& fit);
/// A series that wanders further than the ladder reaches may keep a line of frequency 0 that outlasts the record.
/// Unlike a linear trend it can bend, so it forecasts from the recent slope, and its intervals widen.
void add_drift(Fitting& fit);
void add_slopes(Fitting& fit);

}  // namespace ggpcm
