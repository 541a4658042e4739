#include "engines/blocks/scattered.hpp"

#include "engines/blocks/halo_system.hpp"

namespace ggpcm {

template <class Visit>
void ScatteredBlocks::for_each_block(LocalSystem& system, const std::vector<Choice>& choices,
                                     Interruption& interruption, Visit visit) {
  HaloSystem values(system, arrangement_.halo());
  Index count = 0, orders = 0;
  for (const Choice& choice : choices) {
    interruption.poll();
    if (!values.factorise(arrangement_.neighbours(choice.block), block_of(choice))) break;
    count += block_of(choice).size;
    orders += system.size();
    visit(choice, values);
  }
  interruption.finish();
  count_blocks(comm_.counters(), std::ssize(choices), count, orders);
}

void ScatteredBlocks::choose(const Request& request, Interruption& interruption) {
  is_subset_ = request.subset_values > 0;
  chosen_ = is_subset_ ? arrangement_.choose(request.subset_values, Random(request.subset_key))
                       : arrangement_.batch(request.batch_values);
  if (request.value || request.gradient) arrangement_.prepare(chosen_, interruption);
}

void ScatteredBlocks::add_likelihood(LocalSystem& system, bool gradient, Interruption& interruption, Likelihood& sum) {
  for_each_block(system, chosen_, interruption, [&](const Choice& choice, HaloSystem& values) {
    const PackedMatrix& z = values.whitened();
    sum.value += choice.weight * system.log_density(z, z);
    if (!is_subset_) sum.values += block_of(choice).size;
    if (!gradient) return;
    system.add_weights(z, z, choice.weight);
    system.pull(sum);
    values.pull_trend(0, choice.weight, sum.by_trend);
  });
}

RowMatrix ScatteredBlocks::scores(LocalSystem& system, Index rows, const Random& random, Interruption& interruption) {
  Vector blocks = Vector::Zero(arrangement_.ordering().levels());
  for (const Choice& choice : chosen_) ++blocks[block_of(choice).level];
  comm_.sum_in_place(elements(blocks));
  const ScoreSample sample(blocks, rows, random);
  const auto rows_of = [&](const Choice& choice) { return sample.rows(block_of(choice).level, choice.turn); };
  std::vector<Choice> choices = chosen_;
  std::erase_if(choices, [&](const Choice& choice) { return rows_of(choice) == 0; });
  arrangement_.prepare(choices, interruption);

  Index total = 0, first = 0;
  for (const Choice& choice : choices) total += rows_of(choice);
  RowMatrix result = RowMatrix::Zero(total, Likelihood(system.process()).gradient().size());
  for_each_block(system, choices, interruption, [&](const Choice& choice, const HaloSystem& values) {
    write_scores(system, stream_of(choice, random), std::sqrt(choice.weight) * sample.scale(block_of(choice).level),
                 result.middleRows(first, rows_of(choice)), interruption,
                 [&](Index row, Matrix& by_trend) { values.pull_trend(row, 1, by_trend); });
    first += rows_of(choice);
  });
  return result;
}

void ScatteredBlocks::whiten(LocalSystem& system, Index values, Index simulations, const Random& random,
                             const std::function<void(const Observations&, Index, std::span<const double>)>& receive) {
  Interruption never(comm_);
  const std::vector<Choice> choices = arrangement_.coarsest(values);
  arrangement_.prepare(choices, never);
  PackedMatrix amounts;
  for_each_block(system, choices, never, [&](const Choice& choice, HaloSystem& block) {
    const Index size = block_of(choice).size;
    auto own = amounts.set_zero(1 + simulations, system.size()).rightCols(size);
    own.row(0) = block.whitened().view().rightCols(size);
    own.bottomRows(simulations) = stream_of(choice, random).normals(simulations, size);
    solve_rows_transposed(system.factor(), amounts);
    for (Index k = 0; k < amounts.cols(); ++k) {
      const auto [holder, row] = arrangement_.halo()[block.ids()[k]];
      receive(holder, row, {&amounts(0, k), static_cast<std::size_t>(amounts.rows())});
    }
  });
}

}  // namespace ggpcm
