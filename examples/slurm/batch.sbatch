#!/bin/bash
# Runs untrusted jobs, each in a clone of one snapshot, with no network:
#
#   sbatch --array=1-COUNT batch.sbatch SNAPSHOT BATCH [FCBOOT-OPTION]...
#
# Job N is the directory BATCH/N, with a script called run. BATCH/N.result appears whole or not at
# all, and holds status, output, events and changes.tar. Submit again to run only what is missing.
#
#SBATCH --job-name=cordon
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --mem=2G
#SBATCH --time=15
set -eu

snapshot=$1
job=$2/$SLURM_ARRAY_TASK_ID
shift 2
[[ ! -d $job.result ]] || exit 0
[[ -f $job/run ]] || {
    echo "$job/run is missing" >&2
    exit 1
}

# When Slurm stops this attempt, what the job did next is no result.
attempt=$(mktemp -d "$job.attempt.XXXXXX")
trap 'rm -rf "$attempt"' EXIT
trap 'exit 143' TERM

fcboot --snapshot "$snapshot" --workspace "$job" --timeout 10m --events "$attempt/events" \
    --changes "$attempt/changes.tar" "$@" -- sh run </dev/null 2>&1 |
    { stdbuf -o0 head -c 16M >"$attempt/output" && cat >/dev/null; }
status=${PIPESTATUS[0]}

# A job that fails has a result. A VM that fails does not, and may do better on another try.
if ! jq -es 'last | .event == "end" and .reason != "failure"' "$attempt/events" >/dev/null; then
    tail -n 20 "$attempt/output" | cat -v >&2
    # One task's SLURM_JOB_ID is also the array's, and would requeue them all.
    ((${SLURM_RESTART_COUNT:-0} >= 3)) ||
        scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
    exit 125
fi

echo "$status" >"$attempt/status"
sync "$attempt"/*
# A node that was given up may still finish. The first result stands.
mv -T "$attempt" "$job.result" || [[ -d $job.result ]]
rm -rf "$job".attempt.*
