#pragma once

#include <memory>

#include "engines/blocks/conditionals.hpp"
#include "engines/blocks/frame_values.hpp"

namespace ggpcm {

/// Blocks that are the tiles of a frame, and share a factorisation with their translates; or null, if too few would.
/// The arguments but the last two must outlive the result. Collective.
[[nodiscard]] std::unique_ptr<Conditionals> make_tiled_blocks(const Communicator& comm, const Observations& data,
                                                              const Layout& layout, const FrameValues& values,
                                                              const SearchSpace& space, const BlockSettings& settings);

}  // namespace ggpcm
