#include "ggpcm/linalg/fourier.hpp"

#include <gtest/gtest.h>

#include <numbers>

#include "ggpcm/linalg/random.hpp"
#include "support/world.hpp"

namespace ggpcm {
namespace {

TEST(SerialFourier, MatchesTheDefinition) {
  std::vector<Complex> values(12);
  values[1 * 4 + 3] = 1;
  fourier_transform(values, {3, 4});
  for (int j = 0; j < 3; ++j) {
    for (int k = 0; k < 4; ++k) {
      EXPECT_LT(std::abs(values[4 * j + k] - std::polar(1.0, -2 * std::numbers::pi * (j / 3.0 + 3 * k / 4.0))), 1e-14);
    }
  }
  fourier_transform(values, {3, 4}, Direction::backward);
  EXPECT_LT(std::abs(values[7] - 12.0), 1e-13);
}

TEST(SerialFourier, FastSizesAreSmooth) {
  EXPECT_EQ(fast_transform_size(1), 1);
  EXPECT_EQ(fast_transform_size(13), 16);
  EXPECT_EQ(fast_transform_size(599), 600);
}

TEST(Fourier, KeepsEnergyAndReturnsOnAnyShape) {
  const Communicator comm = testing::world();
  const std::vector<GridShape> shapes = {{1},    {2},    {13},   {105},  {64},      {7, 1},    {1, 6},
                                         {2, 2}, {5, 7}, {9, 4}, {2, 9}, {3, 4, 5}, {5, 1, 2}, {2, 3, 2, 4}};
  for (const GridShape& shape : shapes) {
    for (const int components : {1, 2, 5}) {
      SCOPED_TRACE(::testing::PrintToString(shape) + " x " + std::to_string(components));
      const GridTransform transform(comm, shape, components);
      const Index cells = cell_count(shape);
      const Matrix whole = Random(3).normals(components, cells);
      Vector field = transform.make_field();
      for (Index cell = transform.cells().begin; cell < transform.cells().end; ++cell) {
        EXPECT_EQ(transform.owner(cell), comm.rank());
        field.segment(transform.offset(cell), components) = whole.col(cell);
      }
      transform.forward(field);
      double energy = 0;
      for (Index i = 0; i < transform.frequencies() * components; ++i) {
        energy += transform.multiplicity(i / components) * std::norm(GridTransform::spectrum(field)[i]);
      }
      EXPECT_NEAR(comm.sum(energy) / cells, whole.squaredNorm(), 1e-10);
      std::vector<Complex> last(whole.row(components - 1).begin(), whole.row(components - 1).end());
      fourier_transform(last, shape);
      for (Index f = 0; f < transform.frequencies(); ++f) {
        EXPECT_LT(std::abs(GridTransform::spectrum(field)[(f + 1) * components - 1] - last[transform.number_of(f)]),
                  1e-12);
      }
      transform.backward(field);
      for (Index cell = transform.cells().begin; cell < transform.cells().end; ++cell) {
        EXPECT_LT((field.segment(transform.offset(cell), components) / cells - whole.col(cell)).norm(), 1e-12);
      }
    }
  }
}

}  // namespace
}  // namespace ggpcm
