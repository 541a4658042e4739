#include "jobs/training.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "ggpcm/jobs/resources.hpp"
#include "ggpcm/parallel/profile.hpp"

namespace ggpcm {

Training read_training(const Communicator& comm, Log& log, const DataSource& source, const ModelOptions& options,
                       double keep_bytes) {
  if (source.path.empty()) throw InputError("name the data file");
  options.check();
  const PhaseTimer timer("read");
  Training training{{options, source}};
  SavedModel& model = training.model;
  model.source.path = std::filesystem::absolute(source.path);
  comm.broadcast(model.source.path);

  {
    const std::unique_ptr<TableReader> reader = open_table(comm, log, source);
    model.schema = reader->schema();
    if (std::ssize(model.schema.outputs) > kMaxOutputs) {
      throw InputError(fmt::format("the data have {} outputs, and the limit is {}; choose some with --outputs",
                                   model.schema.outputs.size(), kMaxOutputs));
    }
    const auto columns = model.schema.inputs.size() + model.schema.outputs.size() + model.schema.covariates.size();
    const double bytes = static_cast<double>(reader->rows()) * static_cast<double>(columns * sizeof(double));
    if (const double allowed = memory_per_rank(comm); bytes / comm.size() > allowed) {
      throw InputError(
          fmt::format("the data alone take {} on each rank, which has {}; use more nodes, or --select a part",
                      format_bytes(bytes / comm.size()), format_bytes(allowed)));
    }
    Table table = reader->read({0, reader->rows()});
    model.scaling = measure_scaling(comm, log, table, options.scaling_options());
    model.fingerprint = fingerprint(comm, table);
    training.data = model.scaling.observations(comm, table);
    if (bytes <= keep_bytes) training.table = std::move(table);
  }
  add_to_counter("read.values", static_cast<double>(training.data.size()));
  model.layout = lay_out(comm, model.scaling, model.schema, training.data);
  return training;
}

double memory_allowed(const Communicator& comm, double max_memory_gib) {
  return max_memory_gib > 0 ? max_memory_gib * (1 << 30) : memory_per_rank(comm);
}

void check_memory(const FitPlan& plan, double allowed_bytes) {
  if (plan.bytes_per_rank <= allowed_bytes) return;
  throw InputError(fmt::format("this fit needs about {} of memory on each rank, which has {}; {}",
                               format_bytes(plan.bytes_per_rank), format_bytes(allowed_bytes),
                               plan.advice.empty() ? "use more nodes" : plan.advice));
}

}  // namespace ggpcm
