#include "io/files/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "ggpcm/parallel/errors.hpp"

namespace ggpcm::io {

File::File(const std::string& path, Mode mode, const std::string& name) : name_(name.empty() ? path : name) {
  const std::string_view action = mode == Mode::read ? "read" : "write";
  struct stat status {};
  if (::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    throw InputError(fmt::format("cannot {} '{}': it is {}", action, name_,
                                 S_ISDIR(status.st_mode) ? "a directory" : "a pipe or a device, not a regular file"));
  }
  const int flags = mode == Mode::read ? O_RDONLY : mode == Mode::create ? O_WRONLY | O_CREAT | O_EXCL : O_WRONLY;
  descriptor_ = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (descriptor_ >= 0) return;
  if (errno == ENOSPC || errno == EDQUOT) fail(action, errno);
  throw InputError(fmt::format("cannot {} '{}': {}", action, name_, std::strerror(errno)));
}

File::~File() { ::close(descriptor_); }

void File::fail(std::string_view action, int code) const {
  throw std::runtime_error(fmt::format("cannot {} '{}': {}", action, name_, std::strerror(code)));
}

Offset File::size() const {
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0) fail("read", errno);
  return status.st_size;
}

std::string File::read(Offset offset, Offset bytes) const {
  std::string data(bytes, '\0');
  Offset done = 0;
  while (done < bytes) {
    const Offset got = ::pread(descriptor_, data.data() + done, bytes - done, offset + done);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) fail("read", errno);
    if (got > 0) done += got;
  }
  data.resize(done);
  return data;
}

void File::write(Offset offset, std::string_view bytes) const {
  for (Offset done = 0; done < std::ssize(bytes);) {
    const Offset put = ::pwrite(descriptor_, bytes.data() + done, bytes.size() - done, offset + done);
    if (put < 0 && errno != EINTR) fail("write", errno);
    if (put > 0) done += put;
  }
}

void File::reserve(Offset bytes) const {
  int code = EINTR;
  while (code == EINTR) code = ::posix_fallocate(descriptor_, 0, bytes);
  // Where a file system cannot reserve space, the writes themselves report a full disk.
  if (code == ENOSPC || code == EDQUOT || code == EFBIG) fail("write", code);
}

void File::truncate(Offset bytes) const {
  if (::ftruncate(descriptor_, bytes) != 0) fail("write", errno);
}

void File::sync() const {
  if (::fsync(descriptor_) != 0) fail("write", errno);
}

}  // namespace ggpcm::io
