#include <algorithm>
#include <cmath>
#include <optional>

#include "engines/blocks/local_system.hpp"
#include "engines/blocks/predictor.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm {
namespace {

class BlockConditionals final : public BlocksEngine {
 public:
  BlockConditionals(const Communicator& comm, Log& log, const Observations& data, const Layout& layout,
                    const BlockSettings& settings)
      : comm_(comm),
        log_(log),
        data_(data),
        layout_(layout),
        asked_(settings),
        settings_(block_settings_for(layout, settings)),
        space_(layout),
        system_(layout, true) {}

  std::vector<Likelihood> evaluate(std::span<const Process> processes, const Request& request) override {
    const bool is_subset = request.subset_values > 0;
    const auto choices = is_subset ? arrangement().choose(request.subset_values, Random(request.subset_key))
                                   : arrangement().batch(request.batch_values);
    std::vector<Likelihood> results(processes.begin(), processes.end());
    if (request.value || request.gradient) {
      arrangement_->prepare(choices);
      const PhaseTimer timer("blocks.likelihood");
      const Index asked = is_subset ? request.subset_values : request.batch_values;
      const Index values = asked > 0 ? std::min(asked, layout_.values) : layout_.values;
      const double values_before = counter("blocks.values");
      for (std::size_t p = 0; p < processes.size(); ++p) {
        system_.reset(processes[p], entries_in_blocks(values, settings_));
        add_blocks(choices, request, results[p]);
      }
      if (request.gradient) {
        add_to_counter("seconds.blocks.gradients", timer.seconds());
        add_to_counter("blocks.gradient_values", counter("blocks.values") - values_before);
      }
    }
    for (std::size_t p = 0; p < processes.size() && request.scores > 0; ++p) {
      results[p].scores = scores(processes[p], choices, request, Random(request.scores_key).stream(p));
    }
    system_.report(comm_, log_);
    if (request.interrupted && comm_.any(request.interrupted())) throw Interrupted();
    for (Likelihood& result : results) {
      if (request.value || request.gradient) result.sum_over(comm_);
    }
    return results;
  }

  void adapt(const Matrix& metric) override {
    arrangement_.reset();
    space_ = SearchSpace(layout_, metric);
  }

  std::unique_ptr<Predictor> condition(std::vector<Process> processes) override {
    Matrix metric = Matrix::Zero(layout_.axes, layout_.axes);
    for (const Process& process : processes) metric += process.covariance.metric(layout_.spacing);
    return make_local_predictor(comm_, log_, data_, layout_, SearchSpace(layout_, metric), asked_,
                                std::move(processes));
  }

  void simulate_scores(const Process& process, Index count, const Random& random,
                       const std::function<void(const Likelihood&)>& receive) override {
    const Request request{.gradient = false, .scores = count, .scores_key = random.bits(0), .value = false};
    Likelihood score = evaluate_one(process, request);
    for (const RowMatrix rows = std::move(score.scores); const auto& row : rows.rowwise()) {
      score.by_kernel = row.head(score.by_kernel.size());
      score.by_noise = row.segment(score.by_kernel.size(), score.by_noise.size());
      score.by_trend.reshaped() = row.tail(score.by_trend.size()).transpose();
      receive(score);
    }
  }

  void whiten(const Process& process, Index values, Index simulations, const Random& random,
              const std::function<void(const Observations&, Index, std::span<const double>)>& receive) override {
    system_.reset(process);
    for_each_block(prepared(arrangement().coarsest(values)), {}, [&](const Arrangement::Choice& choice) {
      Matrix z(system_.size(), 1 + simulations);
      z << system_.whitened(), stream_of(choice, random).normals(system_.size(), simulations);
      const Matrix amounts = system_.by_mean(std::move(z)).transpose();
      for (Index k = 0; k < amounts.cols(); ++k) {
        const auto [holder, row] = arrangement_->halo()[system_.ids()[k]];
        receive(holder, row, {&amounts(0, k), static_cast<std::size_t>(amounts.rows())});
      }
    });
    system_.report(comm_, log_);
  }

 private:
  Arrangement& arrangement() {
    if (!arrangement_) arrangement_.emplace(comm_, data_, layout_, space_, settings_);
    return *arrangement_;
  }

  std::vector<Arrangement::Choice> prepared(std::vector<Arrangement::Choice> choices) {
    arrangement_->prepare(choices);
    return choices;
  }

  [[nodiscard]] Random stream_of(const Arrangement::Choice& choice, const Random& random) const {
    const Ordering& ordering = arrangement_->ordering();
    return random.stream(ordering.position(ordering.blocks()[choice.block].row));
  }

  void add_blocks(const std::vector<Arrangement::Choice>& choices, const Request& request, Likelihood& sum) {
    for_each_block(choices, request, [&](const Arrangement::Choice& choice) {
      const Vector z = system_.whitened();
      sum.value += choice.weight * system_.log_density(z);
      if (request.subset_values == 0) sum.values += arrangement_->ordering().blocks()[choice.block].size;
      if (request.gradient) system_.add_gradient(z, choice.weight, sum);
    });
    if (request.gradient) sum.by_kernel = system_.gram().take_gradient();
  }

  /// Every level has as many rows, since each informs parameters of its own scale. A block that is due r rows gets one
  /// of the two nearest whole numbers, by chance.
  RowMatrix scores(const Process& process, std::vector<Arrangement::Choice> choices, const Request& request,
                   const Random& random) {
    const Ordering& ordering = arrangement_->ordering();
    Vector blocks = Vector::Zero(ordering.levels());
    for (const Arrangement::Choice& choice : choices) ++blocks[ordering.blocks()[choice.block].level];
    comm_.sum_in_place(elements(blocks));
    const double per_level = static_cast<double>(request.scores) / static_cast<double>((blocks.array() > 0).count());
    const auto due = [&](const Arrangement::Choice& choice) {
      return per_level / blocks[ordering.blocks()[choice.block].level];
    };
    const auto count = [&](const Arrangement::Choice& choice) {
      return static_cast<Index>(due(choice) + stream_of(choice, random).uniform(0));
    };
    std::erase_if(choices, [&](const Arrangement::Choice& choice) { return count(choice) == 0; });
    arrangement_->prepare(choices);

    const PhaseTimer timer("blocks.scores");
    Index total = 0, row = 0;
    for (const Arrangement::Choice& choice : choices) total += count(choice);
    RowMatrix rows = RowMatrix::Zero(total, Likelihood(process).gradient().size());
    system_.reset(process);
    for_each_block(choices, request, [&](const Arrangement::Choice& choice) {
      for (Index k = count(choice); k > 0; --k) {
        Likelihood score(process);
        system_.add_score(stream_of(choice, random).stream(k), std::sqrt(choice.weight / due(choice)), score);
        score.by_kernel = system_.gram().take_gradient();
        rows.row(row++) = score.gradient();
      }
    });
    return rows;
  }

  /// Factorises each block in turn. A failure stops this rank, until LocalSystem::report tells the others.
  template <class Visit>
  void for_each_block(const std::vector<Arrangement::Choice>& choices, const Request& request, Visit visit) {
    double values = 0, orders = 0;
    for (const Arrangement::Choice& choice : choices) {
      const Block& block = arrangement_->ordering().blocks()[choice.block];
      if (request.interrupted && request.interrupted()) break;
      if (!system_.factorise(arrangement_->halo(), arrangement_->neighbours(choice.block), block)) break;
      visit(choice);
      values += block.size;
      orders += static_cast<double>(system_.size());
    }
    add_to_counter("blocks.values", values);
    add_to_counter("blocks.orders", orders);
    add_to_counter("blocks.blocks", static_cast<double>(choices.size()));
  }

  const Communicator& comm_;
  Log& log_;
  const Observations& data_;
  Layout layout_;
  BlockSettings asked_, settings_;
  SearchSpace space_;
  std::optional<Arrangement> arrangement_;
  LocalSystem system_;
};

}  // namespace

BlockSettings block_settings_for(const Layout& layout, BlockSettings settings) {
  constexpr int kMostNeighbours = 20000;
  if (settings.block_size < 0 || settings.neighbours < 0 ||
      std::max(settings.block_size, settings.neighbours) > kMostNeighbours) {
    throw InputError("the block size and the number of neighbours must be between 1 and " +
                     std::to_string(kMostNeighbours));
  }
  const int usual = layout.outputs == 1 ? 96 : std::max(std::min(120 + 8 * layout.outputs, 360), 5 * layout.outputs);
  if (settings.neighbours == 0) settings.neighbours = usual;
  if (settings.block_size == 0) settings.block_size = std::max(1, settings.neighbours / 3);
  return settings;
}

double blocks_bytes_per_rank(const Layout& layout, int ranks) {
  // The data, and while they are sorted two copies and their keys.
  const double row = 8.0 * (layout.axes + 4 + layout.covariates);
  return 1e8 + static_cast<double>(layout.values) / ranks * (3 * row + 32);
}

std::unique_ptr<BlocksEngine> make_blocks_engine(const Communicator& comm, Log& log, const Observations& data,
                                                 const Layout& layout, const BlockSettings& settings) {
  return std::make_unique<BlockConditionals>(comm, log, data, layout, settings);
}

}  // namespace ggpcm
