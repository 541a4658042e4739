#include "engines/blocks/frame_values.hpp"

#include <algorithm>
#include <cmath>

namespace ggpcm {

FrameValues::FrameValues(const Communicator& comm, Frame frame, const Layout& layout, Vector known_noise)
    : comm_(&comm),
      frame_(std::move(frame)),
      known_noise_(std::move(known_noise)),
      stretch_((frame_.size() * layout.replicates + comm.size() - 1) / comm.size()),
      cells_(RowMatrix::Constant(stretch_, Index{layout.outputs} * (1 + layout.covariates), NAN)) {}

std::optional<FrameValues> FrameValues::make(const Communicator& comm, const Observations& data, const Layout& layout,
                                             Interruption& interruption) {
  constexpr double kRare = 0.25;  // of the cells; a stencil would hold too few of such an output's values
  constexpr Index kValuesPerMessage = 1 << 18;
  Vector least = Vector::Constant(layout.outputs, HUGE_VAL), most = -least;
  for (Index i = 0; i < data.size(); ++i) {
    least[data.output(i)] = std::min(least[data.output(i)], data.known_noise(i));
    most[data.output(i)] = std::max(most[data.output(i)], data.known_noise(i));
  }
  comm.min_in_place(elements(least));
  comm.max_in_place(elements(most));
  if (least != most) return {};
  std::optional<Frame> frame = Frame::find(comm, data, layout);
  if (!frame || layout.counts.minCoeff() < kRare * static_cast<double>(frame->size() * layout.replicates)) return {};

  FrameValues values(comm, std::move(*frame), layout, std::move(most));
  for (Index first = 0; comm.any(first < data.size()); first += kValuesPerMessage) {
    interruption.finish();
    if (!values.store(data, {std::min(first, data.size()), std::min(first + kValuesPerMessage, data.size())}))
      return {};
  }
  return values;
}

bool FrameValues::store(const Observations& data, Range rows) {
  const Index fields = 1 + data.covariates;
  RowMatrix messages(rows.size(), 1 + fields);
  std::vector<int> owners;
  for (Index i = rows.begin; i < rows.end; ++i) {
    const Index number = frame_.number(frame_.cell_of(data.x(i)), data.replicate(i));
    double* message = &messages(i - rows.begin, 0);
    message[0] = static_cast<double>(number % stretch_ * width() + data.output(i) * fields);
    message[1] = data.y(i);
    std::copy_n(data.covariate_values(i), data.covariates, message + 2);
    owners.push_back(owner(number));
  }
  messages = route_rows(*comm_, std::move(messages), owners);
  bool taken = false;
  for (Index k = 0; k < messages.rows(); ++k) {
    double* place = cells_.data() + static_cast<Index>(messages(k, 0));
    taken = taken || !std::isnan(*place) || std::isnan(messages(k, 1));
    std::copy_n(&messages(k, 1), fields, place);
  }
  return !comm_->any(taken);
}

RowMatrix FrameValues::fetch(const std::vector<Index>& numbers) const {
  std::vector<Index> counts(comm_->size()), starts(comm_->size());
  for (const Index number : numbers) {
    if (number >= 0) ++counts[owner(number)];
  }
  std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), Index{0});
  std::vector<Index> sent(starts.back() + counts.back()), places(numbers.size());
  for (std::size_t k = 0; k < numbers.size(); ++k) {
    if (numbers[k] >= 0) sent[places[k] = starts[owner(numbers[k])]++] = numbers[k] % stretch_;
  }
  const std::vector<Index> asked = comm_->exchange<Index>(sent, counts);
  const RowMatrix answers = exchange_rows(*comm_, cells_(asked, Eigen::all), counts);
  RowMatrix result = RowMatrix::Constant(std::ssize(numbers), width(), NAN);
  for (Index k = 0; k < result.rows(); ++k) {
    if (numbers[k] >= 0) result.row(k) = answers.row(places[k]);
  }
  return result;
}

}  // namespace ggpcm
