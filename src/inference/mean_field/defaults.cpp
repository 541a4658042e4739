#include "inference/mean_field/defaults.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "ggpcm/inference/mean_field.hpp"

namespace ggpcm::mean_field {
namespace {

/// The defaults for data that vary along one, two and three axes.
struct ByAxes {
  int half_width, most_latents;
  double flop_budget;  // of one evaluation
  double ratio;        // between the scales that are tried
};
constexpr std::array<ByAxes, kAxes> kDefaults = {{{16, 4, 3e10, 2}, {4, 2, 1e10, 1.5}, {2, 2, 3e10, 1.5}}};
constexpr Index kMostTaps = 2500;

bool varies(const Layout& layout, int axis) { return layout.upper[axis] > layout.lower[axis]; }

const ByAxes& defaults_for(const Layout& layout) {
  return kDefaults[std::max<Index>(1, (layout.upper.array() > layout.lower.array()).count()) - 1];
}

template <class T>
T on_axis(const std::vector<T>& values, int axis) {
  return values.empty() ? 0 : values[values.size() == 1 ? 0 : axis];
}

template <class T>
void check_per_axis(const std::vector<T>& values, const char* name, int axes) {
  if (values.size() > 1 && std::ssize(values) != axes) {
    throw InputError(
        fmt::format("{} has {} values, but needs one, or one for each of the {} axes", name, values.size(), axes));
  }
  if (!std::ranges::all_of(values, [](T value) { return value >= 0 && std::isfinite(static_cast<double>(value)); })) {
    throw InputError(fmt::format("{} must be positive and finite", name));
  }
}

/// Any two of window, scale and filter points decide the third. The step is 0 on an axis where it is still free.
Design requested_design(const Layout& layout, const KernelSettings& settings) {
  const ByAxes& defaults = defaults_for(layout);
  Design design{layout.outputs,
                settings.latents > 0 ? settings.latents : std::min(layout.outputs, defaults.most_latents),
                Vector::Zero(layout.axes)};
  double taps = 1;
  for (int a = 0; a < layout.axes; ++a) {
    const double window = on_axis(settings.window, a), step = on_axis(settings.scale, a) / kStepsPerScale;
    const int points = on_axis(settings.filter_points, a), given_half_width = points / 2;
    double half_width = points > 0 ? given_half_width : (varies(layout, a) ? defaults.half_width : 1);
    if (window > 0 && step > 0) {
      const double needed = std::max(1.0, std::round(window / step));
      if (points > 0 && std::abs(needed - half_width) > 1) {
        throw InputError(
            fmt::format("this window and scale need {:.0f} filter points, not {}; under mean-field, set at most two of "
                        "window, scale and filter-points",
                        2 * needed + 1, points));
      }
      if (points == 0) half_width = needed;
    }
    taps *= 2 * half_width + 1;
    if (taps > kMostTaps) {
      throw InputError(
          fmt::format("a mean-field filter may have at most {} points; use fewer filter-points, a shorter window or a "
                      "larger scale",
                      kMostTaps));
    }
    design.half_width.push_back(static_cast<int>(half_width));
    design.step[a] = step > 0 ? step : window / half_width;
  }
  return design;
}

double bytes_per_rank(const Lattice& lattice, const Layout& layout, const ModelSettings& settings, int ranks) {
  const Design& design = lattice.design;
  const BandShape band = lattice.band();
  const bool by_blocks = band.best_split(ranks) == BandSplit::blocks;
  const double sharers =
      by_blocks ? ranks : std::clamp(std::sqrt(static_cast<double>(band.blocks())), 1.0, 1.0 * ranks);
  const double copies = (by_blocks ? 3 : 1.5) + (settings.factorised ? 1 : 0);
  const double fields =
      static_cast<double>(lattice.halves.count() + lattice.cells.count() * (1 + trend_basis(layout, settings).size()));
  // The filters' second moments, plain and packed, and the quasi-Newton history of their covariances.
  const double filters = std::pow(static_cast<double>(design.taps().count()), 2) * static_cast<double>(design.pairs()) *
                         (40 + 8 * design.latents);
  return copies * band.bytes() / sharers + sizeof(double) * (3 * fields * design.outputs + filters);
}

}  // namespace

void check_settings(const Layout& layout, const ModelSettings& settings) {
  const KernelSettings& kernel = settings.kernel;
  const auto refuse_if = [](bool condition, const std::string& what) {
    if (condition)
      throw InputError(fmt::format("the mean-field method does not support {}; the structured method does", what));
  };
  refuse_if(layout.sphere, "longitude and latitude on a sphere");
  refuse_if(layout.axes > kAxes, "more than three input axes");
  refuse_if(kernel.name != "ggpcm", fmt::format("the kernel '{}'", kernel.name));
  refuse_if(settings.engine != "auto", fmt::format("the engine '{}'", settings.engine));
  refuse_if(kernel.components > 1, "more than one component");
  refuse_if(!kernel.profile.empty() || kernel.order != 0, "a profile or an order");
  if (kernel.latents < 0 || kernel.latents > 1000) throw InputError("latents must be between 1 and 1000");
  check_per_axis(kernel.window, "window", layout.axes);
  check_per_axis(kernel.scale, "scale", layout.axes);
  check_per_axis(kernel.filter_points, "filter-points", layout.axes);
  for (const int points : kernel.filter_points) {
    if (points != 0 && (points < 3 || points % 2 == 0)) {
      throw InputError(fmt::format("filter-points is {}, but must be odd and at least 3 under mean-field", points));
    }
  }
  if (settings.trend != "auto" && settings.trend != "none" && settings.trend != "constant" &&
      settings.trend != "linear") {
    throw InputError(fmt::format("unknown trend '{}'; choose none, constant, linear or auto", settings.trend));
  }
}

TrendBasis trend_basis(const Layout& layout, const ModelSettings& settings) {
  return {settings.trend != "none", settings.trend == "linear" ? layout.axes : 0, layout.covariates};
}

double evaluation_flops(const Lattice& lattice) {
  const Design& design = lattice.design;
  double products = 2.0 * design.outputs * design.latents * (design.latents + 1);
  for (const double w : design.half_width) products *= 8 * w * w + 4 * w + 1;
  return lattice.band().flops() + products * static_cast<double>(lattice.midpoints.count());
}

Candidates candidate_designs(const Layout& layout, const KernelSettings& settings) {
  const ByAxes& defaults = defaults_for(layout);
  const Design requested = requested_design(layout, settings);
  const auto affordable = [&](const Design& design) {
    return points_per_axis(design, layout).prod() * layout.replicates * design.latents < 1e8 &&
           evaluation_flops(Lattice(design, layout)) <= defaults.flop_budget;
  };

  // Free steps grow from the spacing of the data until the window spans them. The budget is met in small increments.
  Candidates candidates;
  for (double factor = 1;; factor *= candidates.designs.empty() ? 1.05 : defaults.ratio) {
    Design design = requested;
    bool coarse = true, coarsest = true;
    for (int a = 0; a < layout.axes; ++a) {
      if (design.step[a] > 0) continue;
      const double largest = layout.extent(a) / std::max(3, design.half_width[a]);
      const double spacing = varies(layout, a) ? std::max(layout.spacing[a], 1e-9 * largest) : largest;
      design.step[a] = std::min(factor * spacing, largest);
      coarse = coarse && design.step[a] * defaults.ratio > largest;
      coarsest = coarsest && design.step[a] == largest;
    }
    if (coarsest || affordable(design)) {
      candidates.designs.push_back(design);
      if (coarse) break;
    } else {
      candidates.cut_by_budget = true;
    }
  }
  std::ranges::reverse(candidates.designs);
  return candidates;
}

}  // namespace ggpcm::mean_field

namespace ggpcm {

FitPlan plan_mean_field(const Layout& layout, const ModelSettings& settings, int ranks) {
  using namespace mean_field;
  check_settings(layout, settings);
  const std::vector<Design> designs = candidate_designs(layout, settings.kernel).designs;
  const Lattice finest(designs.back(), layout);
  const auto shape = [&](const Box& box) {
    return fmt::format("{}", fmt::join(box.size.begin(), box.size.begin() + layout.axes, " x "));
  };
  const bool by_blocks = finest.band().best_split(ranks) == BandSplit::blocks;
  return {.engine = "banded",
          .description = {fmt::format("mean-field with {} excitations ({} q) and filters of {} points",
                                      finest.design.latents, settings.factorised ? "factorised" : "joint",
                                      shape(finest.design.taps())),
                          designs.size() > 1 ? fmt::format("the best of {} scales, with up to {} excitation points",
                                                           designs.size(), shape(finest.points))
                                             : fmt::format("{} excitation points", shape(finest.points)),
                          fmt::format("up to {:.1g} flops an iteration, shared {}", evaluation_flops(finest),
                                      by_blocks ? "through ScaLAPACK" : "in slabs")},
          .bytes_per_rank = bytes_per_rank(finest, layout, settings, ranks),
          .advice = "use a larger scale, fewer filter points or latents, or more ranks"};
}

}  // namespace ggpcm
