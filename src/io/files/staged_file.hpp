#pragma once

#include <optional>
#include <string>

#include "ggpcm/parallel/communicator.hpp"
#include "io/files/file.hpp"

namespace ggpcm::io {

/// The file that `path` leads to, so that a symbolic link is written through and not replaced.
[[nodiscard]] std::string target_of(const std::string& path);

[[noreturn]] void refuse_second_writer(const std::string& path);

/// Removes a file when it is destroyed, also if its owner's constructor throws.
struct Removal {
  std::string path;
  ~Removal();
};

/// A file that all ranks write as PATH.partial, and that replaces PATH only in commit(). The constructor, sync, keep
/// and commit are collective. The destructor is not: it removes an unfinished file unless that was kept.
/// A second StagedFile of the same path, in any process, is refused while the first lives.
class StagedFile {
 public:
  /// With `resume`, continues the file that an earlier StagedFile kept.
  StagedFile(const Communicator& comm, const std::string& path, bool resume = false);

  [[nodiscard]] const File& file() const { return *file_; }
  [[nodiscard]] const std::string& temporary_path() const { return temporary_; }
  /// Flushes to disk, and leaves the file in place if the work is abandoned.
  void keep();
  void commit();

 private:
  void sync() const;

  const Communicator& comm_;
  std::string target_, temporary_;
  std::optional<File> file_;
  Removal removal_;  ///< acts while the file is still claimed
};

}  // namespace ggpcm::io
