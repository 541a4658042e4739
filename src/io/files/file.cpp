#include "io/files/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <limits>

#include "ggpcm/parallel/errors.hpp"

namespace ggpcm::io {

File::File(const std::string& path, Mode mode, const std::string& name) : name_(name.empty() ? path : name) {
  const std::string_view action = mode == Mode::read ? "read" : "write";
  struct stat status {};
  if (::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    throw InputError(fmt::format("cannot {} '{}': it is {}", action, name_,
                                 S_ISDIR(status.st_mode) ? "a directory" : "a pipe or a device, not a regular file"));
  }
  const int flags = mode == Mode::read ? O_RDONLY : mode == Mode::create ? O_WRONLY | O_CREAT | O_NOFOLLOW : O_WRONLY;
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

int File::lock(int command, short type, Offset offset, Offset bytes) const {
  struct flock range {};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = offset;
  range.l_len = bytes;
  return ::fcntl(descriptor_, command, &range) == 0 ? 0 : errno;
}

File::Claim File::claim(const std::string& path) const {
  // A byte that no write reaches, so that the claim does not hold up the locks of the job's own ranks.
  const int code = lock(F_OFD_SETLK, F_WRLCK, std::numeric_limits<Offset>::max() / 2, 1);
  if (code != 0) return code == EAGAIN || code == EACCES ? Claim::taken : Claim::unsupported;
  struct stat opened {};
  struct stat named {};  // its last holder may have removed or renamed it since it was opened here
  const bool same =
      ::fstat(descriptor_, &opened) == 0 && ::stat(path.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
  return same ? Claim::held : Claim::taken;
}

void File::write(Offset offset, std::string_view bytes) const {
  if (bytes.empty()) return;
  lock(F_OFD_SETLKW, F_WRLCK, offset, std::ssize(bytes));
  for (Offset done = 0; done < std::ssize(bytes);) {
    const Offset put = ::pwrite(descriptor_, bytes.data() + done, bytes.size() - done, offset + done);
    if (put < 0 && errno != EINTR) fail("write", errno);
    if (put > 0) done += put;
  }
  lock(F_OFD_SETLK, F_UNLCK, offset, std::ssize(bytes));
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
