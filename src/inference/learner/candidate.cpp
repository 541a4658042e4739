#include "inference/learner/candidate.hpp"

namespace ggpcm::learner {

bool allows_drift(const ModelSettings& settings) {
  return find_kernel(settings.kernel.name).takes_delays_and_drift && settings.trend == "auto" &&
         settings.kernel.window.empty();
}

bool allows_delays(const ModelSettings& settings) {
  return settings.delays || find_kernel(settings.kernel.name).takes_delays_and_drift;
}

void put_unless_empty(Record& record, const std::string& name, const Matrix& value) {
  if (value.size() > 0) record.put(name, value);
}

Matrix matrix_or_empty(const Record& record, const std::string& name) {
  return record.has(name) ? record.matrix(name) : Matrix();
}

std::vector<SpectralLine> lines_in(const Record& record) {
  std::vector<SpectralLine> lines;
  for (const Matrix table = matrix_or_empty(record, "lines"); const auto& row : table.rowwise()) {
    const Index axes = row.size() / 2;
    lines.push_back({row.head(axes), row.segment(axes, axes), row[2 * axes]});
  }
  return lines;
}

Record Candidate::to_record() const {
  const auto numbers = [](const std::vector<int>& terms) {
    return Matrix(Eigen::VectorXi::Map(terms.data(), std::ssize(terms)).cast<double>());
  };
  Record record;
  record.put("parameters", Matrix(parameters));
  record.put("linear", structure.linear ? 1.0 : 0.0);
  record.put("spreads", structure.spreads ? 1.0 : 0.0);
  record.put("rungs", structure.rungs);
  record.put("noise_floor", Matrix(structure.noise_floor));
  put_unless_empty(record, "delays", structure.delays);
  put_unless_empty(record, "dropped", numbers(structure.dropped));
  put_unless_empty(record, "filtered", numbers(structure.filtered));
  const auto& lines = structure.lines;
  Matrix table(std::ssize(lines), lines.empty() ? 0 : 2 * lines[0].frequency.size() + 1);
  for (Index k = 0; k < table.rows(); ++k) {
    table.row(k) << lines[k].frequency.transpose(), lines[k].length.transpose(), lines[k].variance;
  }
  put_unless_empty(record, "lines", table);
  return record;
}

Candidate Candidate::from_record(const Record& record) {
  const auto terms = [&](const char* name) {
    const std::vector<double> numbers = record.has(name) ? record.numbers(name) : std::vector<double>();
    return std::vector<int>(numbers.begin(), numbers.end());
  };
  return {
      {lines_in(record), record.number("linear") != 0, matrix_or_empty(record, "delays").reshaped(), terms("dropped"),
       terms("filtered"), record.number("spreads") != 0, record.vector("noise_floor"), record.integer("rungs")},
      record.vector("parameters")};
}

}  // namespace ggpcm::learner
