#include "ggpcm/data/sort.hpp"

#include <algorithm>

namespace ggpcm {
namespace {

using KeyOf = std::function<SortKey(const double*)>;

struct KeyedRow {
  SortKey key;
  const double* row;
};

bool precedes(const KeyedRow& a, const KeyedRow& b, Index width) {
  return a.key != b.key ? a.key < b.key : std::lexicographical_compare(a.row, a.row + width, b.row, b.row + width);
}

RowMatrix sorted_here(const RowMatrix& rows, const KeyOf& key) {
  const Index width = rows.cols();
  std::vector<KeyedRow> order(rows.rows());
  for (Index i = 0; i < rows.rows(); ++i) order[i] = {key(&rows(i, 0)), &rows(i, 0)};
  std::ranges::sort(order, [width](const KeyedRow& a, const KeyedRow& b) { return precedes(a, b, width); });
  RowMatrix sorted(rows.rows(), width);
  for (Index i = 0; i < rows.rows(); ++i) std::copy_n(order[i].row, width, &sorted(i, 0));
  return sorted;
}

}  // namespace

RowMatrix sort_rows(const Communicator& comm, const RowMatrix& rows, const KeyOf& key) {
  RowMatrix sorted = sorted_here(rows, key);
  if (comm.size() == 1) return sorted;

  // Sample sort: evenly spaced rows of every rank tell where to cut.
  constexpr Index kSamplesPerRank = 128;
  const Index stride = 1 + comm.sum(rows.rows()) / (kSamplesPerRank * comm.size());
  std::vector<Index> sampled;
  for (Index i = stride * comm.rank() / comm.size(); i < rows.rows(); i += stride) sampled.push_back(i);
  const RowMatrix samples = sorted_here(all_gather_rows(comm, sorted(sampled, Eigen::all)), key);

  std::vector<Index> counts(comm.size());
  Index begin = 0;
  for (int rank = 0; rank < comm.size(); ++rank) {
    Index low = begin, end = sorted.rows();
    const Index cut = even_share(samples.rows(), comm.size(), rank).end;
    while (cut < samples.rows() && low < end) {
      const Index middle = (low + end) / 2;
      const double *row = &sorted(middle, 0), *splitter = &samples(cut, 0);
      if (precedes({key(row), row}, {key(splitter), splitter}, rows.cols())) {
        low = middle + 1;
      } else {
        end = middle;
      }
    }
    counts[rank] = end - std::exchange(begin, end);
  }
  sorted = exchange_rows(comm, sorted, counts);
  return sorted_here(sorted, key);
}

}  // namespace ggpcm
