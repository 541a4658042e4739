// Runs a GoogleTest program on every rank. A failure on any rank fails the run.
#include <gtest/gtest.h>

#include "ggpcm/linalg/factor.hpp"
#include "support/world.hpp"

int main(int argc, char** argv) {
  const ggpcm::MpiSession session(argc, argv);
  ggpcm::set_blas_threads(1);
  const ggpcm::Communicator comm = ggpcm::testing::world();
  GTEST_FLAG_SET(brief, !comm.is_root());
  ::testing::InitGoogleTest(&argc, argv);
  return comm.max(RUN_ALL_TESTS());
}
