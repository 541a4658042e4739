#include "inference/mean_field/lattice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ggpcm::mean_field {
namespace {

constexpr Index kCouplingTail = 16;  // beyond two filters' lengths; exp(-c 17^2 / 2) is 3e-13
constexpr Index kSpreadingReach = 14;

/// Excitation points beyond the data, so that a filter at their edge is still covered.
Index padding(int half_width) { return std::max(half_width, 3); }

/// Past the last excitation point of a replicate, the distance over which a prediction still feels it.
Index fringe(int half_width) { return half_width + 10; }

}  // namespace

Box Design::taps() const {
  Box box;
  for (int a = 0; a < axes(); ++a) box.size[a] = 2 * half_width[a] + 1;
  return box;
}

Vector points_per_axis(const Design& design, const Layout& layout) {
  Vector counts = ((layout.upper - layout.lower).array() / design.step.array() - 1e-6).ceil();
  for (int a = 0; a < design.axes(); ++a) counts[a] += static_cast<double>(1 + 2 * padding(design.half_width[a]));
  return counts;
}

Lattice::Lattice(Design chosen, const Layout& layout) : design(std::move(chosen)), replicates(layout.replicates) {
  const Vector counts = points_per_axis(design, layout);
  if (!(counts.prod() * replicates * design.latents < 2e9)) {
    throw InputError(
        fmt::format("the mean-field lattice would need {:.2g} points to cover these inputs; use a larger "
                    "scale or a smaller region",
                    counts.prod() * replicates));
  }
  origin = (layout.lower + layout.upper).array() / 2 - (counts.array() - 1) / 2 * design.step.array();
  counts.maxCoeff(&long_axis);
  for (int a = 0; a < design.axes(); ++a) {
    const int half_width = design.half_width[a];
    points.size[a] = static_cast<Index>(counts[a]);
    if (a == long_axis) {
      replicate_stride = points.size[a] + 2 * fringe(half_width);
      points.size[a] += (replicates - 1) * replicate_stride;
    }
    margin[a] = std::max<Index>(half_width, kSpreadingReach - padding(half_width));
    cells.size[a] = points.size[a] + 2 * margin[a];
    halves.size[a] = 2 * cells.size[a];
    midpoints.size[a] = 2 * points.size[a] - 1;
    reach[a] = std::min(2 * half_width + kCouplingTail, points.size[a] - 1);
  }
  Index next = design.latents;
  for (int a = 0; a < kAxes; ++a) {
    if (a != long_axis) stride[a] = std::exchange(next, next * points.size[a]);
  }
  stride[long_axis] = next;
  held = {0, points.size[long_axis]};
  shift = margin;
}

Lattice Lattice::around(Range sheets, Index distance) const {
  const int a = long_axis;
  Lattice part = *this;
  part.held = {std::max<Index>(0, sheets.begin - distance), std::min(points.size[a], sheets.end + distance)};
  part.shift[a] = margin[a] - part.held.begin;
  part.cells.size[a] = part.held.size() + 2 * margin[a];
  part.halves.size[a] = 2 * part.cells.size[a];
  return part;
}

bool Lattice::reaches(const double* x, int replicate) const {
  if (replicate < 0 || replicate >= replicates) return false;
  const double t = position(x, 0)[long_axis] + static_cast<double>(fringe(design.half_width[long_axis]));
  return (t >= 0 || replicate == 0) && (t < static_cast<double>(replicate_stride) || replicate == replicates - 1);
}

std::vector<Index> Lattice::tap_offsets() const {
  const Box taps = design.taps();
  const Index centre = cells.number(taps.point(taps.count() / 2));
  std::vector<Index> offsets(taps.count());
  for (Index m = 0; m < taps.count(); ++m) offsets[m] = cells.number(taps.point(m)) - centre;
  return offsets;
}

BandShape Lattice::band() const { return {points.size[long_axis], stride[long_axis], reach[long_axis]}; }

}  // namespace ggpcm::mean_field
