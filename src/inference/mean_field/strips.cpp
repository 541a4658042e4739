#include "inference/mean_field/strips.hpp"

#include <algorithm>

namespace ggpcm::mean_field {
namespace {

Range overlap(Range a, Range b) {
  const Index begin = std::max(a.begin, b.begin);
  return {begin, std::max(begin, std::min(a.end, b.end))};
}

}  // namespace

Matrix sum_of_strips(const Communicator& comm, const double* strip, Range had, Range wanted, Index columns) {
  struct Ranges {
    Range had, wanted;
  };
  const Ranges mine{had, wanted};
  const std::vector<Ranges> all = comm.all_gather<Ranges>({&mine, 1});
  const Eigen::Map<const Matrix> own(strip, had.size(), columns);

  std::vector<double> parcels;
  std::vector<Index> counts(comm.size());
  for (int rank = 0; rank < comm.size(); ++rank) {
    const Range rows = overlap(had, all[rank].wanted);
    if (rank == comm.rank() || rows.size() == 0) continue;
    counts[rank] = rows.size() * columns;
    parcels.resize(parcels.size() + counts[rank]);
    Matrix::Map(&parcels.back() + 1 - counts[rank], rows.size(), columns) =
        own.middleRows(rows.begin - had.begin, rows.size());
  }
  parcels = comm.exchange<double>(parcels, counts);

  Matrix sum = Matrix::Zero(wanted.size(), columns);
  const double* next = parcels.data();
  for (int rank = 0; rank < comm.size(); next += counts[rank++]) {
    const Range rows = overlap(all[rank].had, wanted);
    if (rows.size() == 0) continue;
    auto part = sum.middleRows(rows.begin - wanted.begin, rows.size());
    if (rank == comm.rank()) {
      part += own.middleRows(rows.begin - had.begin, rows.size());
    } else {
      part += Matrix::Map(next, rows.size(), columns);
    }
  }
  return sum;
}

}  // namespace ggpcm::mean_field
