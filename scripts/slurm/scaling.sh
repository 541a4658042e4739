#!/usr/bin/env bash
# Submits a scaling study of one engine's full pass, one job for each rank count:
#   scaling.sh strong|weak ENGINE VALUES RANKS...
# VALUES is the total under strong, and each rank's share under weak. Set the partition and time by SBATCH_* variables.
set -euo pipefail
if [[ $# -lt 4 || ! $1 =~ ^(strong|weak)$ ]]; then
  echo "usage: $0 strong|weak ENGINE VALUES RANKS..." >&2
  exit 2
fi
study=$1 engine=$2 values=$3
bench=${BENCH_RANKS:-$(cd "$(dirname "$0")/../.." && pwd)/build/bin/bench_ranks}
for ranks in "${@:4}"; do
  total=$values
  [[ $study == strong ]] || total=$((values * ranks))
  sbatch --job-name "ggpcm-$study" --ntasks "$ranks" --exclusive --output "$study-$engine-$ranks.txt" \
    --wrap "srun --mpi=pmix ${bench@Q} ${engine@Q} --values $total"
done
