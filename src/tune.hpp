#pragma once
#include <cstdlib>
#include <string>
namespace ggpcm {
inline double tune(const std::string& name, double value) {
  const char* text = std::getenv(("T_" + name).c_str());
  return text != nullptr ? std::atof(text) : value;
}
}  // namespace ggpcm
