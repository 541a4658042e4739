#include "ggpcm/kernels/kernel.hpp"

namespace ggpcm {

Vector Kernel::start() const { return Eigen::Map<const Vector>(start_.data(), size()); }

Covariance Kernel::at(const Vector& parameters, Detail detail) const {
  if (parameters.size() != size()) throw InputError("the parameters do not belong to this kernel");
  const auto tape = std::make_shared<Tape>();
  Terms terms = build(tape->variables(parameters), detail);
  return {axes_, outputs_, std::move(terms), tape, size()};
}

std::vector<std::string> Kernel::limits_reached(const Vector& /*parameters*/) const { return {}; }

Index Kernel::declare(Role role, const Vector& start) {
  const Index first = size();
  roles_.insert(roles_.end(), start.size(), role);
  start_.insert(start_.end(), start.begin(), start.end());
  return first;
}

}  // namespace ggpcm
