#pragma once

#include <functional>
#include <vector>

#include "ggpcm/linalg/fourier.hpp"

namespace ggpcm::grid {

/// A fixed link from each of this rank's items to a place in a distributed array. An item is `width` consecutive
/// numbers, and several may share a place. Everything is collective.
class Route {
 public:
  /// An item is found on rank `owner`, at place_of(key) as that rank computes it.
  struct Address {
    int owner;
    Index key;
  };
  Route(const Communicator& comm, Index items, int width, const std::function<Address(Index item)>& address,
        const std::function<Index(Index key)>& place_of = std::identity());
  /// To whole cells of the transform's fields.
  [[nodiscard]] static Route to_cells(const GridTransform& transform, Index items,
                                      const std::function<Index(Index item)>& cell);
  /// To single components; an entry is cell * components + component.
  [[nodiscard]] static Route to_entries(const GridTransform& transform, Index items,
                                        const std::function<Index(Index item)>& entry);

  void read(const double* array, double* items);
  void add(const double* items, double* array);

 private:
  const Communicator* comm_;
  int width_;
  std::vector<Index> own_items_, own_places_;     // both ends are on this rank
  std::vector<Index> far_items_, item_counts_;    // by the rank that has their places
  std::vector<Index> far_places_, place_counts_;  // by the rank that has their items
  std::vector<double> item_buffer_, place_buffer_;
};

}  // namespace ggpcm::grid
