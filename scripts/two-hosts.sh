#!/usr/bin/env bash
# Fits and fills the example field on two pretend hosts, private network namespaces joined by TCP alone, and compares
# the result with that of two ranks in shared memory. Needs root, a build and iproute2.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
if [[ $$ != 1 ]]; then
  exec unshare --net --uts --pid --fork --kill-child --mount-proc "$root/scripts/two-hosts.sh"
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mount -t tmpfs tmpfs /run # keeps the name of the second namespace private
hostname localhost
ip link set lo up
ip netns add far
ip link add wire type veth peer name wire netns far
ip addr add 10.0.0.1/30 dev wire
ip link set wire up
ip -n far addr add 10.0.0.2/30 dev wire
ip -n far link set wire up
ip -n far link set lo up
cat >enter <<'END'
#!/bin/sh
shift # stands in for ssh, so its first argument is the host
exec ip netns exec far unshare --uts sh -c "hostname far; $*"
END
chmod +x enter
source "$root/scripts/mpi-env.sh"

job() { # NAME MPIRUN_OPTION...
  local ggpcm=(mpirun -n 2 "${@:2}" "$root/build/bin/ggpcm")
  "${ggpcm[@]}" fit --config "$root/inputs/field.toml" --engine blocks --max-iterations 20 -o "$1.h5"
  for engine in blocks dense grid; do
    "${ggpcm[@]}" predict "$1.h5" --fill --engine $engine -o "$1.$engine.csv"
  done
}
job shared
job tcp --host 10.0.0.1,10.0.0.2 --mca plm_rsh_agent "$work/enter" --mca btl self,tcp \
  --mca btl_tcp_if_include wire --mca oob_tcp_if_include wire
for engine in blocks dense grid; do cmp "shared.$engine.csv" "tcp.$engine.csv"; done
echo "The results are identical; $(awk '$1 == "wire:" { print $2 }' /proc/net/dev) bytes came over the wire."
