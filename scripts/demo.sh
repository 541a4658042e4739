#!/usr/bin/env bash
# Builds ggpcm, fits the example series on two ranks, and prints the score on values that were held out.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install-packages.sh build
scripts/build.sh ggpcm_command
source scripts/mpi-env.sh
mpirun -n 2 build/bin/ggpcm fit --config inputs/series.toml -o build/series.h5
mpirun -n 2 build/bin/ggpcm score build/series.h5 --on inputs/series_test.csv
