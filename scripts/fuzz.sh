#!/usr/bin/env bash
# Fuzzes the CSV, number, date, duration, range and pickle parsers, under ASan and UBSan.
#   fuzz.sh [SECONDS]   needs clang-16 and libclang-rt-16-dev; the corpus and any finding stay in build-fuzz/
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/mpi-env.sh
. scripts/mpi-env.sh
mkdir -p build-fuzz/corpus

# One translation unit, so that Eigen is parsed once.
printf '#include "../%s"\n' tests/fuzz/parsers.cpp src/io/text/*.cpp src/io/tables/{aligned_cells,csv_census}.cpp \
  src/io/tables/csv_{layout,records,source}.cpp src/io/rows/{missing_codes,role_reader,roles,selection}.cpp \
  src/io/rows/{split_time,stamps}.cpp src/io/cf/time_units.cpp src/io/files/file.cpp \
  src/data/{layout,marginal,observations,record,scaling}.cpp \
  src/jobs/{batch,ranges}.cpp src/parallel/{communicator,log,profile}.cpp >build-fuzz/all.cpp
read -ra libraries <<<"$(pkg-config --cflags --libs eigen3 fmt ompi-c udunits)"
clang++-16 -std=c++20 -O1 -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
  -D_GLIBCXX_ASSERTIONS -DOMPI_SKIP_MPICXX -Iinclude -Isrc build-fuzz/all.cpp "${libraries[@]}" -o build-fuzz/parsers

cd build-fuzz
number=0
for seed in 't,k,y\n1,a,2.5\n2,b,NA\n3,"a\nb",-1e3\n' 'Title\n\nt;k;y\r\n2024-01-31T12:00+01:00;1;1.234,5\r\n' \
  '# t k y\n31/01/2024 1 2\n' 'hours since 1900-1-1 00:00:0.0' '5 March 2024 1:02:03.5 PM' \
  '#t k y a\n#yr mo dy m\n2020 1 2 -9999\n2020 1  3\n' 'Title\n3\nt\nk\ny\n1 2 3\n' 't,k,y\n202401311230,0930,1\n' \
  't y\n2024-01-31 12:00 1\n' '2000-01-31:2001-01-01:1mo' 'months after 1-2' \
  '1-02:03:04' '0:1:0.25' '-12.345e-3' '(lp0\nVa\\u03b1\np1\nag1\n'; do
  number=$((number + 1))
  printf '%b' "$seed" >"corpus/seed$number"
done
# Open MPI keeps its memory until the process ends.
ASAN_OPTIONS=detect_leaks=0 ./parsers corpus -seed=1 -max_len=256 -len_control=0 \
  -max_total_time="${1:-30}" -verbosity=0 -print_final_stats=1
