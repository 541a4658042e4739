#include "engines/grid/grid_data.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "ggpcm/parallel/profile.hpp"

namespace ggpcm::grid {

GridData::GridData(const Communicator& comm, const Observations& data, const Lattice& lattice)
    : comm_(comm), data_(data) {
  const PhaseTimer timer(comm.counters(), "grid.distribute");
  struct Parcel {
    Value value;
    double y;  // settles the order of repeated values
    Route::Address source;
  };
  const auto owner = [&](Index row) { return row_owner(comm, lattice.shape[0], lattice.cell(data.x(row))[0]); };
  std::vector<Index> counts(comm.size()), next(comm.size());
  for (Index row = 0; row < data.size(); ++row) ++counts[owner(row)];
  std::exclusive_scan(counts.begin(), counts.end(), next.begin(), Index{0});
  std::vector<Parcel> parcels(data.size());
  for (Index row = 0; row < data.size(); ++row) {
    const Index cell = cell_number(lattice.cell(data.x(row)), lattice.shape);
    parcels[next[owner(row)]++] = {
        {cell, data.output(row), data.replicate(row), data.known_noise(row)}, data.y(row), {comm.rank(), row}};
  }
  parcels = comm.exchange<Parcel>(parcels, counts);
  std::ranges::sort(parcels, {}, [](const Parcel& parcel) {
    return std::tie(parcel.value.replicate, parcel.value.cell, parcel.value.output, parcel.value.known_noise, parcel.y);
  });
  values_.resize(parcels.size());
  sources_.resize(parcels.size());
  std::ranges::transform(parcels, values_.begin(), &Parcel::value);
  std::ranges::transform(parcels, sources_.begin(), &Parcel::source);
}

std::span<const Value> GridData::of_replicate(int replicate) const {
  const auto found = std::ranges::equal_range(values_, replicate, {}, &Value::replicate);
  return {found.begin(), found.end()};
}

Vector GridData::residuals(int replicate, const Trend& trend) const {
  const std::span own = of_replicate(replicate);
  const Route::Address* sources = sources_.data() + (own.data() - values_.data());
  std::vector<double> asked;
  Route route(
      comm_, std::ssize(own), 1, [&](Index i) { return sources[i]; },
      [&](Index row) {
        asked.push_back(data_.y(row) - trend.at(data_.output(row), data_.x(row), data_.covariate_values(row)));
        return std::ssize(asked) - 1;
      });
  Vector result(own.size());
  route.read(asked.data(), result.data());
  return result;
}

}  // namespace ggpcm::grid
