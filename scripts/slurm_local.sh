#!/usr/bin/env bash
# A real one-node Slurm on loopback, for trying launcher=slurm. Needs root, and: apt-get install slurm-wlm munge
#
#   scripts/slurm_local.sh start /tmp/slurm && source /tmp/slurm/env
#   scripts/slurm_local.sh stop /tmp/slurm
#
# Its key, sockets, state and logs all stay in the folder, apart from any Slurm or MUNGE that the system runs.
# Jobs in the partition `urgent` pre-empt those in the default one, `main`.
set -euo pipefail

fail() { echo "error: $1" >&2; exit 2; }
[[ $# == 2 && $1 =~ ^(start|stop)$ ]] || fail "usage: $0 start|stop FOLDER"
folder=$(realpath -m "$2")
port=${SLURM_LOCAL_PORT:-16817}
export SLURM_CONF=$folder/slurm.conf

running() { [[ -f $folder/$1.pid && $(ps -o comm=,state= -p "$(<"$folder/$1.pid")") =~ ^$1\ +[^Z\ ] ]]; }

stop() {
    if running slurmctld; then
        squeue -h -o %i | xargs -r scancel || true
        for _ in {1..100}; do [[ -n $(squeue -h) ]] || break; sleep 0.2; done
    fi
    for daemon in slurmd slurmctld munged; do
        if running $daemon; then kill "$(<"$folder/$daemon.pid")"; fi
        for _ in {1..100}; do running $daemon 2>/dev/null || break; sleep 0.1; done
    done
}

start() {
    [[ $EUID == 0 ]] || fail "slurmd needs root."
    command -v slurmctld slurmd munged >/dev/null || fail "Slurm is not installed. Run: apt-get install slurm-wlm munge"
    ! running slurmctld || fail "Slurm already runs in $folder. Stop it first."
    local host
    host=$(hostname -s)
    # The daemons listen on the address that the host's name has.
    [[ $(getent ahostsv4 "$(hostname)") == 127.* ]] || fail "$(hostname) must name a loopback address in /etc/hosts."

    mkdir -p "$folder"/{state,spool,bin}
    cat >"$SLURM_CONF" <<CONF
ClusterName=local
SlurmctldHost=$host($(hostname))
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd.log
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=2
ReturnToService=2
$(slurmd -C | head -1) NodeAddr=$(hostname)
PartitionName=main Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
CONF
    # submitit asks sacct for a job's state, and sacct needs a database server. squeue knows the same.
    cat >"$folder/bin/sacct" <<'SACCT'
#!/bin/sh
echo 'JobID|State|NodeList'
squeue --noheader --array --states=all --format='%i|%T|%N'
SACCT
    chmod +x "$folder/bin/sacct"
    printf 'export SLURM_CONF=%q PATH=%q:"$PATH"\n' "$SLURM_CONF" "$folder/bin" >"$folder/env"

    trap stop EXIT
    mungekey --create --force --keyfile="$folder/munge.key"
    munged --force --key-file="$folder/munge.key" --socket="$folder/munge.socket" --seed-file="$folder/munge.seed" \
        --pid-file="$folder/munged.pid" --log-file="$folder/munged.log"
    slurmctld -c
    slurmd
    for _ in {1..150}; do
        if [[ $(sinfo -h -p main -o %t) == idle ]]; then
            trap - EXIT
            echo "Slurm is up. Run: source $folder/env"
            return
        fi
        sleep 0.2
    done
    fail "The node did not come up. See the logs in $folder."
}

"$1"
