#!/usr/bin/env bash
# Tests what users receive, away from the checkout.
#   test-install.sh [BUILD]           installs a finished build, runs both commands, and links a project to it
#   test-install.sh BUILD --package   also makes the .deb and runs its command; this compiles the library again
#   test-install.sh BUILD --fetch     also builds that project through FetchContent, from the last commit
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
build=$(realpath "${1:-$root/build}")
mode=${2:-}
if [[ $# -gt 2 || ! $mode =~ ^(|--package|--fetch)$ ]]; then
  echo "usage: $0 [BUILD [--package | --fetch]]" >&2
  exit 2
fi
# shellcheck source=scripts/mpi-env.sh
. "$root/scripts/mpi-env.sh"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

awk 'BEGIN {
  srand(1); print "t,y" > "train.csv"; print "t,y" > "test.csv"
  for (i = 0; i < 60; i++) print i "," sin(i / 3) + 0.2 * rand() > (i % 5 == 2 ? "test.csv" : "train.csv")
}'

run_commands() { # PREFIX
  mpirun -n 2 "$1/bin/ggpcm" fit train.csv --inputs t -o model.h5
  "$1/bin/ggpcm" predict model.h5 --at test.csv -o prediction.h5
  "$1/bin/ggpcm-plot" prediction.h5 -o prediction.png
  test -s prediction.png
  rm model.h5 prediction.h5 prediction.png
}

run_consumer() { # FOLDER CMAKE_OPTION...
  cmake -S "$root/tests/consumer" -B "$@" --log-level=WARNING
  cmake --build "$1" --parallel "$(nproc)"
  mpirun -n 2 "$1/consumer" train.csv test.csv "$1/model.h5"
}

cmake --install "$build" --prefix "$work/first" >/dev/null
mv first moved # an installation may be moved
run_commands "$work/moved"
run_consumer found -DCMAKE_PREFIX_PATH="$work/moved"

if [[ $mode == --package ]]; then
  cpack --config "$build/CPackConfig.cmake" -B package
  dpkg-deb --info package/ggpcm_*.deb
  dpkg-deb --extract package/ggpcm_*.deb unpacked
  objdump --disassemble unpacked/usr/bin/ggpcm >instructions.txt
  if grep -q '%[yz]mm' instructions.txt; then
    echo "the packaged command uses AVX, which not every processor has" >&2
    exit 1
  fi
  run_commands "$work/unpacked/usr"
elif [[ $mode == --fetch ]]; then
  run_consumer fetched -DCMAKE_BUILD_TYPE=Release -DGGPCM_GIT_URL="file://$root" \
    -DGGPCM_GIT_TAG="$(git -C "$root" rev-parse HEAD)"
fi
echo "The installation works."
