#!/usr/bin/env bash
# Tries both templates on a private single-node SLURM. Its daemons live in their own network and process namespaces,
# see only their own loopback, and end with the script. Needs root, two cores, a build, and slurm-wlm, munge and iproute2.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
if [[ $$ != 1 ]]; then
  exec unshare --net --pid --fork --kill-child --mount-proc "$root/scripts/slurm/try.sh"
fi
ip link set lo up
ip addr add 127.0.0.2/8 dev lo # name lookup wants an address besides 127.0.0.1

work=$(mktemp -d)
chmod 755 "$work"
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir state spool
cat >slurm.conf <<END
ClusterName=trial
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$work/munge.sock
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=trial Nodes=ALL Default=YES
END
echo CgroupPlugin=cgroup/v1 >cgroup.conf
export SLURM_CONF=$work/slurm.conf GGPCM=${GGPCM_BIN:-$root/build/bin/ggpcm}
source "$root/scripts/mpi-env.sh"

# await WHAT COMMAND...: waits until the command succeeds.
await() {
  for _ in $(seq 600); do
    if "${@:2}" &>/dev/null; then
      echo "ok: $1"
      return
    fi
    sleep 0.3
  done
  echo "FAILED: $1" >&2
  tail -n 20 ./*.log ./*.out >&2
  exit 1
}
in_state() { scontrol show job "$1" | grep -q "JobState=$2"; }
node_is_idle() { [[ $(sinfo --noheader --format %T) == idle ]]; }

mungekey --create --keyfile "$work/munge.key"
munged --foreground --socket "$work/munge.sock" --key-file "$work/munge.key" --pid-file "$work/munged.pid" \
  --seed-file "$work/munged.seed" &>munged.log &
await "munged starts" test -S munge.sock
slurmctld -D &>slurmctld.log &
slurmd -D -N localhost &>slurmd.log &
await "the node is up" node_is_idle

cp "$root"/inputs/{series.toml,series_train.csv,series_test.csv,field.toml,field.nc} .
submit() { sbatch --parsable --time=10 "$root/scripts/slurm/fit.sbatch" series.toml "$1" --checkpoint-every 00:00:00; }

job=$(submit model.h5)
await "a fit on two tasks saves a checkpoint" test -f model.h5.checkpoint
scancel --signal=USR1 "$job"
await "after SIGUSR1 it requeues itself" in_state "$job" PENDING
scontrol update JobId="$job" StartTime=now
await "the requeued job completes" in_state "$job" COMPLETED
await "it resumed from the checkpoint" grep "resuming from iteration" "slurm-$job.out"
"$GGPCM" score model.h5 --on series_test.csv

job=$(submit cancelled.h5)
await "a second fit saves a checkpoint" test -f cancelled.h5.checkpoint
scancel "$job"
await "after scancel it stays cancelled" in_state "$job" CANCELLED
await "its checkpoint opens" "$GGPCM" inspect cancelled.h5.checkpoint

echo 'max-iterations = 10' | tee -a series.toml >>field.toml
sbatch --time=10 --array=1-2 "$root/scripts/slurm/array.sbatch" series.toml field.toml
await "the array fits the first deck" "$GGPCM" inspect series.h5
await "the array fits the second deck" "$GGPCM" inspect field.h5
