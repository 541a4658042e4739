#pragma once

#include <stdexcept>

namespace ggpcm {

/// Bad usage or bad input: the user can mend it. The command exits with status 2; any other exception gives 1.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A covariance matrix that stays indefinite after the largest allowed jitter. Optimisers step back from it.
class NumericalError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace ggpcm
