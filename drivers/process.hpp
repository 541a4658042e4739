// Settings of the whole process, which the library leaves to its caller.
#pragma once

namespace ggpcm::command {

/// Undoes the narrowing of the process's cores that kept OpenBLAS from starting threads at load. Call it first.
void restore_cores();

/// Raises the soft limit on open files, since all the files of a data set are open at once.
void allow_many_files();

/// From now on, SIGUSR1 and SIGTERM only set a flag.
void catch_stop_signals();
[[nodiscard]] bool stop_signal_received();

}  // namespace ggpcm::command
