// Fits TRAIN.csv, whose input is the column t, and fails unless it then predicts TEST.csv better than the mean does.
#include <fmt/core.h>

#include <ggpcm/jobs/fit.hpp>
#include <ggpcm/jobs/score.hpp>

int main(int argc, char** argv) {
  const ggpcm::MpiSession session(argc, argv);
  const ggpcm::Communicator comm(MPI_COMM_WORLD);
  return ggpcm::run_program(comm, "consumer", [&] {
    if (argc != 4) throw ggpcm::InputError("usage: consumer TRAIN.csv TEST.csv MODEL.h5");
    ggpcm::Log log(comm.is_root() ? stderr : nullptr);

    ggpcm::FitOptions fit;
    fit.data = {.path = argv[1], .inputs = {"t"}};
    fit.output = argv[3];
    ggpcm::run_fit(comm, log, fit);

    ggpcm::ScoreOptions score;
    score.conditioning.model = fit.output;
    score.on.path = argv[2];
    const double smse = ggpcm::run_score(comm, log, score).mean.smse_train;
    if (comm.is_root()) fmt::print("SMSE {:.4f}\n", smse);
    return smse < 0.5 ? 0 : 1;
  });
}
