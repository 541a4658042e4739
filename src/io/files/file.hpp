#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace ggpcm::io {

using Offset = std::ptrdiff_t;

/// Owns a file descriptor. A path that cannot be opened is an InputError, and a failed transfer a std::runtime_error.
class File {
 public:
  enum class Mode { read, create, update };  ///< `create` keeps what is there, but follows no link

  /// Messages call the file `name`, or by its path if that is empty.
  File(const std::string& path, Mode mode, const std::string& name = {});
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Offset size() const;
  /// Fewer than `bytes` only at the end of the file.
  [[nodiscard]] std::string read(Offset offset, Offset bytes) const;
  /// Under a lock on those bytes, without which NFS clients that share a page overwrite each other's parts of it.
  void write(Offset offset, std::string_view bytes) const;
  /// Claims disk space for the first `bytes`, so that writing them cannot run out of it.
  void reserve(Offset bytes) const;
  void truncate(Offset bytes) const;
  void sync() const;

  enum class Claim { held, taken, unsupported };
  /// Tries to lock the file against other claims until it is closed or its process dies. `path` must still lead to it.
  [[nodiscard]] Claim claim(const std::string& path) const;

 private:
  [[noreturn]] void fail(std::string_view action, int code) const;
  /// Returns 0, or the error's number.
  int lock(int command, short type, Offset offset, Offset bytes) const;

  std::string name_;
  int descriptor_ = -1;
};

}  // namespace ggpcm::io
