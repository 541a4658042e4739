#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ggpcm::io {

/// The strings and integers in a Python pickle of protocol 0, in order and as UTF-8. pandas keeps a table's column
/// names in one. Nothing in it is executed.
[[nodiscard]] std::vector<std::string> pickled_words(std::string_view pickle);

}  // namespace ggpcm::io
