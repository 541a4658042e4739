#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace ggpcm::io {

/// Expands LZF, h5py's fast compression. Gives nothing if the stream is damaged or expands beyond `limit` bytes.
///
/// A control byte below 32 is followed by that many literal bytes, plus one. Otherwise its top three bits (extended by
/// a byte if all set) are the length, less two, of a copy from earlier output, and its low five bits and the next byte
/// are the distance back, less one.
[[nodiscard]] inline std::optional<std::string> expand_lzf(std::string_view packed, std::size_t limit) {
  std::string out;
  std::size_t at = 0;
  const auto next = [&]() -> std::size_t { return static_cast<unsigned char>(packed[at++]); };
  while (at < packed.size()) {
    const std::size_t control = next();
    if (control < 32) {
      if (packed.size() - at <= control) return std::nullopt;
      out += packed.substr(at, control + 1);
      at += control + 1;
    } else {
      std::size_t length = control >> 5;
      if (packed.size() - at < (length == 7 ? 2U : 1U)) return std::nullopt;
      if (length == 7) length += next();
      const std::size_t distance = ((control & 31) << 8) + next() + 1;
      if (distance > out.size()) return std::nullopt;
      for (std::size_t i = 0; i < length + 2; ++i) out += out[out.size() - distance];
    }
    if (out.size() > limit) return std::nullopt;
  }
  return out;
}

}  // namespace ggpcm::io
