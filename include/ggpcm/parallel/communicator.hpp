#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "ggpcm/parallel/errors.hpp"

namespace ggpcm {

using Index = std::ptrdiff_t;

/// The half-open range [begin, end).
struct Range {
  Index begin = 0;
  Index end = 0;
  [[nodiscard]] Index size() const { return end - begin; }
  [[nodiscard]] bool contains(Index i) const { return begin <= i && i < end; }
};

/// Part `part` of `total` items cut into `parts` contiguous, nearly equal ranges. It may be empty.
inline Range even_share(Index total, Index parts, Index part) {
  return {total * part / parts, total * (part + 1) / parts};
}

/// Starts MPI and, when destroyed, finalises it.
class MpiSession {
 public:
  MpiSession(int& argc, char**& argv);
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;
  ~MpiSession();
};

class Counters;

/// Owns a duplicate of an MPI communicator. All but rank, size, is_root, share, handle and counters is collective.
class Communicator {
 public:
  /// Counts its work in process_counters().
  explicit Communicator(MPI_Comm parent);
  /// Counts its work in `counters`, which must outlive it and all that is made from it.
  Communicator(MPI_Comm parent, Counters& counters);
  Communicator(Communicator&& other) noexcept;
  Communicator& operator=(Communicator&&) = delete;
  ~Communicator();

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool is_root() const { return rank_ == 0; }
  [[nodiscard]] MPI_Comm handle() const { return comm_; }
  [[nodiscard]] Counters& counters() const { return *counters_; }
  /// This rank's part of `total` items.
  [[nodiscard]] Range share(Index total) const { return even_share(total, size_, rank_); }

  /// The ranks that pass the same colour, in their present order, with the same counters.
  [[nodiscard]] Communicator split(int colour) const;
  void barrier() const;

  /// Runs `work`, which must not communicate. If it throws on any rank, every rank throws the lowest failing rank's
  /// message, as an InputError, a NumericalError or a std::runtime_error. Wrap all that can fail on one rank alone.
  void together(const std::function<void()>& work) const;

  void sum_in_place(std::span<double> values) const;
  void sum_in_place(std::span<Index> values) const;
  void min_in_place(std::span<double> values) const;
  void max_in_place(std::span<double> values) const;
  [[nodiscard]] double sum(double value) const;
  [[nodiscard]] Index sum(Index value) const;
  [[nodiscard]] double min(double value) const { return -max(-value); }
  [[nodiscard]] double max(double value) const;
  [[nodiscard]] int max(int value) const { return static_cast<int>(max(static_cast<double>(value))); }
  [[nodiscard]] bool any(bool value) const { return max(value ? 1 : 0) == 1; }
  /// The sum over the ranks before this one.
  [[nodiscard]] Index offset(Index count) const;

  /// Gives every rank the root's string or vector, length included.
  template <class Container>
  void broadcast(Container& items, int root = 0) const {
    std::size_t count = items.size();
    broadcast_bytes(&count, sizeof count, root);
    items.resize(count);
    broadcast_bytes(items.data(), count * sizeof(typename Container::value_type), root);
  }

  /// Every rank's items, in rank order.
  template <class T>
  [[nodiscard]] std::vector<T> all_gather(std::span<const T> items) const {
    static_assert(std::is_trivially_copyable_v<T>);
    const std::vector<Index> counts = gather_counts(std::ssize(items));
    std::vector<T> all(std::reduce(counts.begin(), counts.end()));
    all_gather_items(items.data(), all.data(), counts, sizeof(T));
    return all;
  }

  /// Sends the first counts[0] items to rank 0, the next counts[1] to rank 1, and so on. Returns what arrived, in rank
  /// order, and overwrites `counts` with how many came from each rank, ready for the reply.
  template <class T>
  [[nodiscard]] std::vector<T> exchange(std::span<const T> items, std::vector<Index>& counts) const {
    static_assert(std::is_trivially_copyable_v<T>);
    std::vector<Index> arriving = exchange_counts(counts);
    std::vector<T> arrived(std::reduce(arriving.begin(), arriving.end()));
    exchange_items(items.data(), counts, arrived.data(), arriving, sizeof(T));
    counts = std::move(arriving);
    return arrived;
  }

  /// The two halves of exchange, for callers that own the receiving buffer.
  [[nodiscard]] std::vector<Index> exchange_counts(const std::vector<Index>& leaving) const;
  void exchange_items(const void* from, const std::vector<Index>& leaving, void* to, const std::vector<Index>& arriving,
                      std::size_t item_bytes) const;

  /// Sends to one rank while receiving from another; -1 stands for nobody. Only the ranks named take part.
  void send_receive(std::span<const double> out, int to, std::span<double> in, int from) const;

 private:
  explicit Communicator(Counters& counters) : counters_(&counters) {}
  void adopt(MPI_Comm comm);
  void broadcast_bytes(void* data, std::size_t bytes, int root) const;
  [[nodiscard]] std::vector<Index> gather_counts(Index count) const;
  void all_gather_items(const void* from, void* to, const std::vector<Index>& counts, std::size_t item_bytes) const;

  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  Counters* counters_;
};

/// Runs a whole program and returns its exit status: that of `program`, 2 after an InputError, else 1. An exception
/// that reaches every rank is printed once. One that reaches only some is printed, and aborts the job.
int run_program(const Communicator& comm, const std::string& name, const std::function<int()>& program);

}  // namespace ggpcm
