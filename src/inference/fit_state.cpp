#include "inference/fit_state.hpp"

namespace ggpcm {
namespace {

Record record_of(const Candidate& candidate) {
  Record record;
  record.put("parameters", Matrix(candidate.parameters));
  record.put("linear", candidate.structure.linear ? 1.0 : 0.0);
  if (candidate.structure.delays.size() > 0) record.put("delays", Matrix(candidate.structure.delays));
  const auto& lines = candidate.structure.lines;
  if (lines.empty()) return record;
  Matrix table(std::ssize(lines), 2 * lines[0].frequency.size() + 1);
  for (Index k = 0; k < table.rows(); ++k) {
    table.row(k) << lines[k].frequency.transpose(), lines[k].length.transpose(), lines[k].variance;
  }
  record.put("lines", table);
  return record;
}

Candidate candidate_from(const Record& record) {
  Candidate candidate{{{}, record.number("linear") != 0}, record.vector("parameters")};
  if (record.has("delays")) candidate.structure.delays = record.vector("delays");
  if (!record.has("lines")) return candidate;
  for (const auto& row : record.matrix("lines").rowwise()) {
    const Index axes = row.size() / 2;
    candidate.structure.lines.push_back({row.head(axes), row.segment(axes, axes), row[2 * axes]});
  }
  return candidate;
}

}  // namespace

Record FitState::to_record() const {
  Record record = record_of(best);
  record.put("stage", stage);
  record.put("stage_iterations", stage_iterations);
  record.put("converged", converged ? 1.0 : 0.0);
  record.put("history", history);
  record.put("free_energy", free_energy);
  if (left_grid) record.put("left_grid", 1.0);
  if (trial) record.put("trial", record_of(*trial));
  if (ascent) record.put("ascent", ascent->to_record());
  if (sd.size() > 0) record.put("sd", Matrix(sd));
  if (metric.size() > 0) record.put("metric", metric);
  if (probes.size() > 0) record.put("probes", probes);
  return record;
}

FitState FitState::from_record(const Record& record) {
  FitState state{.stage = record.text("stage"),
                 .stage_iterations = record.integer("stage_iterations"),
                 .converged = record.number("converged") != 0,
                 .best = candidate_from(record),
                 .history = record.numbers("history"),
                 .free_energy = record.number("free_energy")};
  if (const Record part = record.part("trial"); !part.empty()) state.trial = candidate_from(part);
  if (const Record part = record.part("ascent"); !part.empty()) state.ascent = Ascent::from_record(part);
  state.left_grid = record.has("left_grid");
  if (record.has("sd")) state.sd = record.vector("sd");
  if (record.has("metric")) state.metric = record.matrix("metric");
  if (record.has("probes")) state.probes = record.matrix("probes");
  for (const Index size : {state.sd.size(), state.probes.rows()}) {
    if (size > 0 && size != state.best.parameters.size()) {
      throw InputError("the saved model is damaged: its posterior has the wrong size");
    }
  }
  return state;
}

}  // namespace ggpcm
