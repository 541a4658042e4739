#!/usr/bin/env bash
# One fit for each deck:  sbatch --array=1-3 scripts/slurm/array.sbatch a.toml b.toml c.toml
# The model of a.toml is a.h5, beside it. A task that runs out of time requeues itself.
#SBATCH --job-name=ggpcm-array
#SBATCH --ntasks=2
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
deck=${!SLURM_ARRAY_TASK_ID}
task=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID

# The signal can be late or lost, so the program watches the clock too.
left=$(squeue --noheader --jobs "$task" --format %L)
[[ $left == *:* ]] || left=00:00:00 # no limit

# Under KillOnBadExit, the first rank to exit with 75 would get the others killed, and srun would report that instead.
status=0
srun --mpi=pmix --kill-on-bad-exit=0 --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" \
  "${GGPCM:-ggpcm}" fit --config "$deck" \
  -o "${deck%.toml}.h5" --resume --time-limit "$left" --threads "${SLURM_CPUS_PER_TASK:-1}" || status=$?

# Status 75 also follows scancel, and a cancelled task is no longer RUNNING.
if ((status == 75)) && [[ $(squeue --noheader --jobs "$task" --format %T) == RUNNING ]]; then
  scontrol requeue "$task"
fi
exit "$status"
