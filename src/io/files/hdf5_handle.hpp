#pragma once

#include <hdf5.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace ggpcm::io {

/// A failed HDF5 call, with the library's innermost explanation.
class Hdf5Error : public std::runtime_error {
 public:
  Hdf5Error() : std::runtime_error(explanation()) {}

 private:
  static std::string explanation() {
    std::string text = "HDF5 gave no reason";
    const H5E_walk2_t take_first = [](unsigned depth, const H5E_error2_t* error, void* out) -> herr_t {
      if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(out) = error->desc;
      return 0;
    };
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take_first, &text);
    return text;
  }
};

/// Passes on what an HDF5 call returned, unless it failed.
template <class Status>
Status checked(Status status) {
  if (status < 0) throw Hdf5Error();
  return status;
}

/// Owns an HDF5 identifier of any kind.
class Hdf5Handle {
 public:
  explicit Hdf5Handle(hid_t id) : id_(checked(id)) {}
  Hdf5Handle(const Hdf5Handle& other) : id_(other.id_) { H5Iinc_ref(id_); }
  Hdf5Handle& operator=(Hdf5Handle other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Hdf5Handle() { H5Idec_ref(id_); }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

/// File access without locks, which many parallel file systems lack, and without HDF5's own printing of errors.
inline Hdf5Handle quiet_file_access() {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  Hdf5Handle access(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_file_locking(access, false, true));
  return access;
}

}  // namespace ggpcm::io
