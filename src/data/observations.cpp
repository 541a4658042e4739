#include "ggpcm/data/observations.hpp"

#include <algorithm>
#include <numeric>

namespace ggpcm {

void Observations::set(Index i, const double* inputs, int output, double value, double known_noise, int replicate,
                       const double* covariate_values) {
  double* field = std::copy_n(inputs, axes, &records(i, 0));
  *field++ = value;
  *field++ = known_noise;
  *field++ = output;
  *field++ = replicate;
  if (covariate_values != nullptr) std::copy_n(covariate_values, covariates, field);
}

RowMatrix all_gather_rows(const Communicator& comm, const RowMatrix& rows) {
  const std::vector<double> all = comm.all_gather(elements(rows));
  const Index width = comm.max(static_cast<int>(rows.cols()));
  return Eigen::Map<const RowMatrix>(all.data(), comm.sum(rows.rows()), width);
}

RowMatrix exchange_rows(const Communicator& comm, const RowMatrix& rows, std::vector<Index>& counts) {
  std::vector<Index> arriving = comm.exchange_counts(counts);
  RowMatrix arrived(std::reduce(arriving.begin(), arriving.end()), rows.cols());
  comm.exchange_items(rows.data(), counts, arrived.data(), arriving, rows.cols() * sizeof(double));
  counts = std::move(arriving);
  return arrived;
}

RowMatrix route_rows(const Communicator& comm, RowMatrix rows, const std::vector<int>& destination) {
  if (comm.size() == 1) return rows;
  std::vector<Index> counts(comm.size()), next(comm.size());
  for (const int rank : destination) ++counts[rank];
  if (!std::ranges::is_sorted(destination)) {
    std::exclusive_scan(counts.begin(), counts.end(), next.begin(), Index{0});
    RowMatrix grouped(rows.rows(), rows.cols());
    for (Index i = 0; i < rows.rows(); ++i) grouped.row(next[destination[i]]++) = rows.row(i);
    rows = std::move(grouped);
  }
  return exchange_rows(comm, rows, counts);
}

}  // namespace ggpcm
