#include "engines/grid/route.hpp"

namespace ggpcm::grid {

Route::Route(const Communicator& comm, Index items, int width, const std::function<Address(Index)>& address,
             const std::function<Index(Index)>& place_of)
    : comm_(&comm), width_(width), item_counts_(comm.size()) {
  std::vector<std::vector<Index>> items_of_rank(comm.size()), keys_of_rank(comm.size());
  for (Index item = 0; item < items; ++item) {
    const Address to = address(item);
    items_of_rank[to.owner].push_back(item * width);
    keys_of_rank[to.owner].push_back(to.key);
  }
  own_items_.swap(items_of_rank[comm.rank()]);
  own_places_.swap(keys_of_rank[comm.rank()]);
  std::vector<Index> keys;
  for (int rank = 0; rank < comm.size(); ++rank) {
    item_counts_[rank] = std::ssize(items_of_rank[rank]);
    far_items_.insert(far_items_.end(), items_of_rank[rank].begin(), items_of_rank[rank].end());
    keys.insert(keys.end(), keys_of_rank[rank].begin(), keys_of_rank[rank].end());
  }
  place_counts_ = item_counts_;
  far_places_ = comm.exchange<Index>(keys, place_counts_);
  for (Index& place : own_places_) place = place_of(place);
  for (Index& place : far_places_) place = place_of(place);
  item_buffer_.resize(far_items_.size() * width);
  place_buffer_.resize(far_places_.size() * width);
}

Route Route::to_cells(const GridTransform& transform, Index items, const std::function<Index(Index)>& cell) {
  const auto address = [&](Index item) {
    const Index key = cell(item);
    return Address{transform.owner(key), key};
  };
  return {transform.comm(), items, transform.components(), address, [&](Index key) { return transform.offset(key); }};
}

Route Route::to_entries(const GridTransform& transform, Index items, const std::function<Index(Index)>& entry) {
  const int components = transform.components();
  const auto address = [&](Index item) {
    const Index key = entry(item);
    return Address{transform.owner(key / components), key};
  };
  return {transform.comm(), items, 1, address,
          [&](Index key) { return transform.offset(key / components) + key % components; }};
}

void Route::read(const double* array, double* items) {
  for (std::size_t i = 0; i < far_places_.size(); ++i) {
    for (int c = 0; c < width_; ++c) place_buffer_[i * width_ + c] = array[far_places_[i] + c];
  }
  comm_->exchange_items(place_buffer_.data(), place_counts_, item_buffer_.data(), item_counts_,
                        width_ * sizeof(double));
  for (std::size_t i = 0; i < far_items_.size(); ++i) {
    for (int c = 0; c < width_; ++c) items[far_items_[i] + c] = item_buffer_[i * width_ + c];
  }
  for (std::size_t i = 0; i < own_items_.size(); ++i) {
    for (int c = 0; c < width_; ++c) items[own_items_[i] + c] = array[own_places_[i] + c];
  }
}

void Route::add(const double* items, double* array) {
  for (std::size_t i = 0; i < far_items_.size(); ++i) {
    for (int c = 0; c < width_; ++c) item_buffer_[i * width_ + c] = items[far_items_[i] + c];
  }
  comm_->exchange_items(item_buffer_.data(), item_counts_, place_buffer_.data(), place_counts_,
                        width_ * sizeof(double));
  for (std::size_t i = 0; i < far_places_.size(); ++i) {
    for (int c = 0; c < width_; ++c) array[far_places_[i] + c] += place_buffer_[i * width_ + c];
  }
  for (std::size_t i = 0; i < own_items_.size(); ++i) {
    for (int c = 0; c < width_; ++c) array[own_places_[i] + c] += items[own_items_[i] + c];
  }
}

}  // namespace ggpcm::grid
