#pragma once

#include <gtest/gtest.h>

#include "ggpcm/engines/dense.hpp"
#include "ggpcm/engines/grid.hpp"
#include "ggpcm/linalg/fourier.hpp"
#include "support/toy_problem.hpp"
#include "support/world.hpp"

namespace ggpcm::testing {

inline constexpr double kStep = 0.0625;

/// Two outputs with gaps of their own, some values observed twice, and a last replicate without data.
struct GridCase {
  explicit GridCase(const GridShape& box, int replicates = 3)
      : shape(box), axes(static_cast<int>(box.size())), model{axes, 2, {true, axes, 1}} {
    whole = toy_values(grid_points(shape, kStep), 2, replicates, [&](Index point, int output, int replicate) {
      return replicate < replicates - 1 && (point / 3 + 2 * output + replicate) % 5 != 0;
    });
    whole.resize(whole.size() + 3);
    whole.records.bottomRows(3) = whole.records.middleRows(2, 3);
    whole.records.col(axes).tail(3).array() += 0.3;
    data = own_part(comm, whole);
    layout = grid_layout(shape, kStep, whole);
  }

  const Communicator comm = world(), self = alone();
  GridShape shape;
  int axes;
  ToyModel model;
  Log log;
  Observations whole, data;
  Layout layout;
};

}  // namespace ggpcm::testing
