#!/usr/bin/env bash
# One fit that requeues itself until it is finished:  sbatch scripts/slurm/fit.sbatch DECK.toml MODEL.h5 [FLAGS...]
#SBATCH --job-name=ggpcm
#SBATCH --ntasks=2
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
deck=$1 model=$2
shift 2

# The signal can be late or lost, so the program watches the clock too.
left=$(squeue --noheader --jobs "$SLURM_JOB_ID" --format %L)
[[ $left == *:* ]] || left=00:00:00 # no limit

# Under KillOnBadExit, the first rank to exit with 75 would get the others killed, and srun would report that instead.
status=0
srun --mpi=pmix --kill-on-bad-exit=0 --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" \
  "${GGPCM:-ggpcm}" fit --config "$deck" -o "$model" \
  --resume --time-limit "$left" --threads "${SLURM_CPUS_PER_TASK:-1}" "$@" || status=$?

# Status 75 also follows scancel, and a cancelled job is no longer RUNNING.
if ((status == 75)) && [[ $(squeue --noheader --jobs "$SLURM_JOB_ID" --format %T) == RUNNING ]]; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
