#include "ggpcm/kernels/tape.hpp"

#include <algorithm>
#include <cmath>

namespace ggpcm {

Reals Tape::variables(const Vector& values) {
  Reals reals(values.begin(), values.end());
  for (Real& real : reals) {
    real.tape = this;
    real.node = static_cast<int>(nodes_.size());
    nodes_.emplace_back();
  }
  return reals;
}

Vector Tape::gradient(std::span<const Real> outputs, const Vector& adjoint, Index count) const {
  Vector bar = Vector::Zero(std::ssize(nodes_));
  for (Index k = 0; k < adjoint.size(); ++k) bar[outputs[k].node] += adjoint[k];
  auto bulk = bulk_.rbegin();
  for (Index i = bar.size() - 1; i > count; --i) {
    if (bulk != bulk_.rend() && i < bulk->first_output + bulk->outputs) {
      const Vector back = bulk->reverse(bar.segment(bulk->first_output, bulk->outputs));
      for (Index k = 0; k < back.size(); ++k) bar[bulk->inputs[k]] += back[k];
      i = (bulk++)->first_output;
    } else {
      const Node& node = nodes_[i];
      bar[node.a] += node.by_a * bar[i];
      bar[node.b] += node.by_b * bar[i];
    }
  }
  return bar.segment(1, count);
}

Real Tape::record(double value, Real a, double by_a, Real b, double by_b) {
  Real result(value);
  result.tape = a.tape != nullptr ? a.tape : b.tape;
  if (result.tape != nullptr) {
    result.node = static_cast<int>(result.tape->nodes_.size());
    result.tape->nodes_.push_back({a.node, b.node, by_a, by_b});
  }
  return result;
}

Reals Tape::record(const Vector& values, std::span<const Real> inputs, Reverse reverse) {
  const auto variable = std::ranges::find_if(inputs, [](Real real) { return real.tape != nullptr; });
  if (variable == inputs.end() || values.size() == 0) return {values.begin(), values.end()};
  Tape& tape = *variable->tape;
  Bulk bulk{static_cast<int>(tape.nodes_.size()), static_cast<int>(values.size()), {}, std::move(reverse)};
  for (const Real& input : inputs) bulk.inputs.push_back(input.node);
  tape.bulk_.push_back(std::move(bulk));
  return tape.variables(values);
}

Vector values_of(std::span<const Real> reals) {
  Vector values(std::ssize(reals));
  for (Index i = 0; i < values.size(); ++i) values[i] = reals[i].value;
  return values;
}

Real exp(Real a) {
  const double value = std::exp(a.value);
  return Tape::record(value, a, value);
}

Real log(Real a) { return Tape::record(std::log(a.value), a, 1 / a.value); }

Real sqrt(Real a) {
  const double value = std::sqrt(a.value);
  return Tape::record(value, a, 0.5 / value);
}

Real sin(Real a) { return Tape::record(std::sin(a.value), a, std::cos(a.value)); }

Real cos(Real a) { return Tape::record(std::cos(a.value), a, -std::sin(a.value)); }

Real tanh(Real a) {
  const double value = std::tanh(a.value);
  return Tape::record(value, a, 1 - value * value);
}

Real soft_clamp(Real x, double lower, double upper) {
  // x / (1 + (x / bound)^4)^(1/4)
  const double root = 1 / std::sqrt(std::sqrt(1 + std::pow(x.value / (x.value < 0 ? lower : upper), 4)));
  return Tape::record(x.value * root, x, std::pow(root, 5));
}

}  // namespace ggpcm
