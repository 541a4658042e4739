#include "ggpcm/data/layout.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "data/mix_bits.hpp"

namespace ggpcm {
namespace {

constexpr double kSameCoordinate = 1e-11;  // in working units
constexpr double kOffLattice = 2e-3;       // in steps: coordinates are often printed with few digits
constexpr double kSparsestLattice = 64;    // cells for each value

/// A point from which distances are measured.
struct Probe {
  std::uint64_t hash;
  std::array<double, kMaxAxes> x;
  int replicate;
};

/// The distinct points with the lowest hashes.
std::vector<Probe> choose_probes(const Communicator& comm, const Observations& data, std::size_t count) {
  std::map<std::uint64_t, Probe> lowest;
  const auto offer = [&](const Probe& probe) {
    if (lowest.size() == count && probe.hash >= lowest.rbegin()->first) return;
    lowest.emplace(probe.hash, probe);
    if (lowest.size() > count) lowest.erase(std::prev(lowest.end()));
  };
  const auto chosen = [&] {
    std::vector<Probe> probes;
    probes.reserve(lowest.size());
    for (const auto& entry : lowest) probes.push_back(entry.second);
    return probes;
  };
  for (Index i = 0; i < data.size(); ++i) {
    Probe probe{point_hash(data.x(i), data.axes, data.replicate(i)), {}, data.replicate(i)};
    std::copy_n(data.x(i), data.axes, probe.x.begin());
    offer(probe);
  }
  for (const Probe& probe : comm.all_gather<Probe>(chosen())) offer(probe);
  return chosen();
}

/// From each probe (row) to the points that differ from it on each axis (column).
struct Distances {
  Matrix nearest_squared;  ///< to the nearest one in the same replicate
  Matrix gap;              ///< the least difference on that axis
};

Distances measure_distances(const Communicator& comm, const Observations& data, const std::vector<Probe>& probes) {
  const Index count = std::ssize(probes);
  Distances distances{Matrix::Constant(count, data.axes, HUGE_VAL), Matrix::Constant(count, data.axes, HUGE_VAL)};
  Matrix places(count, data.axes);
  Vector replicates(count), squares(count);
  for (Index k = 0; k < count; ++k) {
    for (int a = 0; a < data.axes; ++a) places(k, a) = probes[k].x[a];
    replicates[k] = probes[k].replicate;
  }
  for (Index i = 0; i < data.size(); ++i) {
    if (i > 0 && data.replicate(i) == data.replicate(i - 1) &&
        std::equal(data.x(i), data.x(i) + data.axes, data.x(i - 1))) {
      continue;
    }
    squares = 1e30 * (replicates.array() - data.replicate(i)).abs();
    for (int a = 0; a < data.axes; ++a) squares.array() += (places.col(a).array() - data.x(i)[a]).square();
    for (int a = 0; a < data.axes; ++a) {
      const double x = data.x(i)[a];
      const double* place = places.col(a).data();
      const double* square = squares.data();
      double* nearest = distances.nearest_squared.col(a).data();
      double* gap = distances.gap.col(a).data();
#pragma omp simd
      for (Index k = 0; k < count; ++k) {
        const double difference = std::abs(place[k] - x), penalty = difference > kSameCoordinate ? 0 : 1e30;
        nearest[k] = square[k] + penalty < nearest[k] ? square[k] + penalty : nearest[k];
        gap[k] = difference + penalty < gap[k] ? difference + penalty : gap[k];
      }
    }
  }
  comm.min_in_place(elements(distances.nearest_squared));
  comm.min_in_place(elements(distances.gap));
  return distances;
}

/// The step of a lattice that holds every coordinate of an axis, refined from a rough one, or 0 if there is none.
double refine_step(const Communicator& comm, const Observations& data, const Layout& layout, int axis, double step) {
  const double extent = layout.extent(axis);
  // Measure over ever longer stretches, so that the rounding of one gap cannot miscount the steps.
  for (double reach = 0; reach < extent;) {
    reach = std::max(16 * step, 16 * reach);
    double farthest = 0;
    for (Index i = 0; i < data.size(); ++i) {
      const double offset = data.x(i)[axis] - layout.lower[axis];
      if (offset <= reach) farthest = std::max(farthest, offset);
    }
    farthest = comm.max(farthest);
    if (farthest > step / 2) step = farthest / std::round(farthest / step);
  }
  double worst = 0;
  for (Index i = 0; i < data.size(); ++i) {
    const double steps = (data.x(i)[axis] - layout.lower[axis]) / step;
    worst = std::max(worst, std::abs(steps - std::rint(steps)));
  }
  return comm.max(worst) <= kOffLattice ? step : 0;
}

Vector find_lattice(const Communicator& comm, const Observations& data, const Layout& layout, const Matrix& gaps) {
  Vector step(layout.axes);
  double cells = 1;
  for (int a = 0; a < layout.axes; ++a) {
    const bool constant = layout.upper[a] - layout.lower[a] <= kSameCoordinate;
    step[a] = constant ? 1 : gaps.col(a).minCoeff();
    cells *= 1 + (layout.upper[a] - layout.lower[a]) / step[a];
    if (cells > kSparsestLattice * static_cast<double>(layout.values)) return {};
    if (!constant) step[a] = refine_step(comm, data, layout, a, std::min(step[a], layout.extent(a)));
    if (step[a] == 0) return {};
  }
  return step;
}

}  // namespace

Index Layout::cells(int axis) const { return 1 + std::lround((upper[axis] - lower[axis]) / step[axis]); }

bool Layout::snap(RowMatrix& rows) const {
  if (!on_lattice()) return false;
  bool all = true;
  for (Index i = 0; i < rows.rows(); ++i) {
    for (int a = 0; a < axes; ++a) {
      const double steps = (rows(i, a) - lower[a]) / step[a], whole = std::rint(steps);
      if (std::abs(steps - whole) <= kOffLattice && std::abs(whole) < 1e12) {
        rows(i, a) = lower[a] + whole * step[a];
      } else {
        all = false;
      }
    }
  }
  return all;
}

Record Layout::to_record() const {
  Record record;
  record.put("axes", axes);
  record.put("outputs", outputs);
  record.put("covariates", covariates);
  record.put("replicates", replicates);
  record.put("values", static_cast<double>(values));
  record.put("sphere", sphere ? 1.0 : 0.0);
  record.matrices.insert({{"counts", counts},
                          {"lower", lower},
                          {"upper", upper},
                          {"spacing", spacing},
                          {"finest", finest},
                          {"period", period}});
  if (on_lattice()) record.put("step", Matrix(step));
  return record;
}

Layout Layout::from_record(const Record& record) {
  Layout layout{.axes = record.integer("axes"),
                .outputs = record.integer("outputs"),
                .covariates = record.integer("covariates"),
                .replicates = record.integer("replicates"),
                .values = static_cast<Index>(record.number("values")),
                .counts = record.vector("counts"),
                .lower = record.vector("lower"),
                .upper = record.vector("upper"),
                .spacing = record.vector("spacing"),
                .finest = record.vector("finest"),
                .step = record.has("step") ? record.vector("step") : Vector(),
                .period = record.vector("period"),
                .sphere = record.number("sphere") != 0};
  for (const Vector* per_axis : {&layout.lower, &layout.upper, &layout.spacing, &layout.finest}) {
    if (per_axis->size() != layout.axes) throw InputError("the saved model is damaged: its layout is inconsistent");
  }
  return layout;
}

Layout measure_layout(const Communicator& comm, const Observations& data, bool sphere) {
  Layout layout{.axes = data.axes,
                .outputs = data.outputs,
                .covariates = data.covariates,
                .replicates = data.replicates,
                .values = comm.sum(data.size()),
                .counts = Vector::Zero(data.outputs),
                .lower = Vector::Constant(data.axes, HUGE_VAL),
                .upper = Vector::Constant(data.axes, -HUGE_VAL),
                .spacing = Vector::Ones(data.axes),
                .finest = Vector::Ones(data.axes),
                .period = Vector::Zero(data.axes),
                .sphere = sphere};
  if (layout.values == 0) {
    layout.lower = layout.upper = Vector::Zero(data.axes);
    return layout;
  }
  for (Index i = 0; i < data.size(); ++i) {
    ++layout.counts[data.output(i)];
    for (int a = 0; a < data.axes; ++a) {
      layout.lower[a] = std::min(layout.lower[a], data.x(i)[a]);
      layout.upper[a] = std::max(layout.upper[a], data.x(i)[a]);
    }
  }
  comm.sum_in_place(elements(layout.counts));
  comm.min_in_place(elements(layout.lower));
  comm.max_in_place(elements(layout.upper));

  const Distances distances =
      measure_distances(comm, data, choose_probes(comm, data, layout.values > 1'000'000 ? 64 : 256));
  for (int a = 0; a < data.axes; ++a) {
    std::vector<double> nearest;
    for (const double square : distances.nearest_squared.col(a)) {
      if (square < 1e29) nearest.push_back(std::sqrt(square));
    }
    std::ranges::sort(nearest);
    layout.spacing[a] = nearest.empty() ? layout.extent(a) : nearest[nearest.size() / 2];
    layout.finest[a] = nearest.empty() ? layout.extent(a) : nearest[nearest.size() / 10];
  }
  if (!sphere) layout.step = find_lattice(comm, data, layout, distances.gap);
  return layout;
}

std::uint64_t point_hash(const double* x, int axes, int replicate) {
  std::uint64_t hash = mix_bits(replicate);
  // The odd offset keeps round coordinates away from the edges of the cells.
  for (int a = 0; a < axes; ++a)
    hash = mix_bits(hash ^ static_cast<std::int64_t>(std::floor(x[a] * 0x1p26 + 0.381966)));
  return hash;
}

}  // namespace ggpcm
