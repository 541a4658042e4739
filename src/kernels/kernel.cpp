#include "ggpcm/kernels/kernel.hpp"

#include "kernels/delayed_term.hpp"

namespace ggpcm {

Vector Kernel::start() const { return Eigen::Map<const Vector>(start_.data(), size()); }

Covariance Kernel::at(const Vector& parameters, Detail detail) const {
  if (parameters.size() != size()) throw InputError("the parameters do not belong to this kernel");
  const auto tape = std::make_shared<Tape>();
  Terms terms = build(tape->variables(parameters), detail);
  return {axes_, outputs_, std::move(terms), tape, size()};
}

Terms Kernel::terms(const Reals& parameters, const Reals& delays) const {
  Terms terms = build(parameters, Detail::full);
  for (auto& term : terms) {
    if (!delays.empty()) term = make_delayed_term(term, delays);
  }
  return terms;
}

std::vector<std::string> Kernel::limits_reached(const Vector& /*parameters*/) const { return {}; }

Index Kernel::declare(Role role, const Vector& start) {
  const Index first = size();
  roles_.insert(roles_.end(), start.size(), role);
  start_.insert(start_.end(), start.begin(), start.end());
  owners_.resize(roles_.size());
  return first;
}

Index Kernel::assign(Index first, int term, bool by_output) {
  for (Index i = first; i < size(); ++i) owners_[i] = {term, by_output ? static_cast<int>((i - first) % outputs_) : -1};
  return first;
}

}  // namespace ggpcm
