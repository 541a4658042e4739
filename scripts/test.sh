#!/usr/bin/env bash
# Builds everything, then runs the library's tests on 1 to 4 ranks and the command's tests.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install-packages.sh test
scripts/build.sh
source scripts/mpi-env.sh
ctest --test-dir build --output-on-failure --parallel "$(nproc)"
/usr/bin/python3 -m pytest -q tests/python
