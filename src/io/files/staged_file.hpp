#pragma once

#include <optional>
#include <string>

#include "ggpcm/parallel/communicator.hpp"
#include "io/files/file.hpp"

namespace ggpcm::io {

/// A file that all ranks write as PATH.partial, and that replaces PATH only in commit(). The constructor, sync, keep
/// and commit are collective. The destructor is not: it removes an unfinished file unless that was kept.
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
  /// A member, so that it also acts when the constructor throws.
  struct Removal {
    std::string path;
    ~Removal();
  };

  void sync() const;

  const Communicator& comm_;
  std::string target_, temporary_;
  Removal removal_;
  std::optional<File> file_;
};

}  // namespace ggpcm::io
