// Settings of the whole process, which the library leaves to its caller.
#pragma once

namespace ggpcm::command {

/// Undoes the narrowing of the process's cores that kept OpenBLAS from starting threads at load. Call it first.
void restore_cores();

/// From now on, SIGUSR1 and SIGTERM only set a flag.
void catch_stop_signals();
[[nodiscard]] bool stop_signal_received();

}  // namespace ggpcm::command
