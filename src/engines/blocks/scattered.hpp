#pragma once

#include "engines/blocks/arrangement.hpp"
#include "engines/blocks/conditionals.hpp"

namespace ggpcm {

/// Blocks for any data: each has its nearest earlier values as neighbours, and a factorisation of its own.
class ScatteredBlocks final : public Conditionals {
 public:
  /// As for Arrangement.
  ScatteredBlocks(const Communicator& comm, const Observations& data, const Layout& layout, const SearchSpace& space,
                  const BlockSettings& settings)
      : comm_(comm), arrangement_(comm, data, layout, space, settings) {}

  void choose(const Request& request, Interruption& interruption) override;
  void add_likelihood(LocalSystem& system, bool gradient, Interruption& interruption, Likelihood& sum) override;
  RowMatrix scores(LocalSystem& system, Index rows, const Random& random, Interruption& interruption) override;
  /// As BlocksEngine::whiten.
  void whiten(LocalSystem& system, Index values, Index simulations, const Random& random,
              const std::function<void(const Observations&, Index, std::span<const double>)>& receive);

 private:
  using Choice = Arrangement::Choice;
  [[nodiscard]] const Block& block_of(const Choice& choice) const {
    return arrangement_.ordering().blocks()[choice.block];
  }
  [[nodiscard]] Random stream_of(const Choice& choice, const Random& random) const {
    return random.stream(arrangement_.ordering().position(block_of(choice).row));
  }
  /// Factorises each block in turn, until one fails, and calls visit(choice, its HaloSystem).
  template <class Visit>
  void for_each_block(LocalSystem& system, const std::vector<Choice>& choices, Interruption& interruption, Visit visit);

  const Communicator& comm_;
  Arrangement arrangement_;
  std::vector<Choice> chosen_;
  bool is_subset_ = false;
};

}  // namespace ggpcm
