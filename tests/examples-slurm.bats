#!/usr/bin/env bats
# The job array, on a real slurmctld and two slurmd nodes; see examples/cluster.
# shellcheck disable=SC2016 # the guests expand these
# bats file_tags=slow

load helpers/common
load helpers/cgroup
load examples/common

teardown() {
    common_teardown
    remove_pen
    [[ $BATS_TEST_COMPLETED || ! ${CLUSTER-} ]] || tail -n 20 "$CLUSTER"/{out,*.log,completed} slurm-*.out batch/*.*/output
}

on_head() {
    "$CLUSTER/on" "$@"
}

# Like eventually, for what takes Slurm and emulated VMs a while.
patiently() {
    local deadline=$((SECONDS + 400))
    until "$@"; do
        ((SECONDS < deadline)) || return
        sleep 0.5
    done
}

nodes_are_idle() {
    [[ $(on_head sinfo -h -t idle -o %D) == 2 ]]
}

queue_is_empty() {
    local queue
    queue=$(on_head squeue -h) && [[ ! $queue ]]
}

a_running_job_said() {
    grep -qs "$1" batch/*.attempt.*/output
}

@test "no job is lost when one of two nodes dies, and each gets a clean clone of the snapshot" {
    needs_root "run the cluster"
    needs_fetched slurm
    needs fcsnap jq ip
    needs_vm
    make_pen
    CLUSTER=$BATS_TEST_TMPDIR/cluster
    mkdir "$CLUSTER"
    background penned "$BATS_TEST_DIRNAME/examples/cluster" "$TOOLS/slurm" "$CLUSTER" &>"$CLUSTER/out"

    "$EXAMPLES/three-tiers/small-root" root.ext4
    fcsnap create tools.snap --vmm qemu --rootfs root.ext4 --kernel "$KERNEL" --ram 160M -- \
        sh -c 'echo installed >/installed'
    for job in 1 2 3; do
        mkdir -p batch/$job
        # Whichever job lands on node two is still running when that dies.
        cat >batch/$job/run <<'END'
echo "$(cat /installed) on $SLURMD_NODENAME"
echo spoiled >/installed
[ "$SLURMD_NODENAME" = one ] || sleep 1000
END
        echo "echo $job >answer; exit $((job == 3 ? 125 : 0))" >>batch/$job/run
    done

    eventually test -e "$CLUSTER/started"
    patiently nodes_are_idle
    on_head sbatch --array=1-3 "$EXAMPLES/slurm/batch.sbatch" tools.snap batch --env SLURMD_NODENAME
    patiently a_running_job_said "installed on two"
    echo 1<>"$CLUSTER/cut-two"
    patiently queue_is_empty

    grep -q 'JobState=NODE_FAIL .*NodeList=two' "$CLUSTER/completed"
    for job in 1 2 3; do
        [[ $(<batch/$job.result/output) == "installed on one" ]]
        jq -es 'map(select(.event == "boot").network) == [false]' batch/$job.result/events
        [[ $(tar -xOf batch/$job.result/changes.tar answer) == "$job" && ! -e batch/$job/answer ]]
    done
    [[ $(cat batch/*.result/status) == $'0\n0\n125' ]]
    [[ $(cd batch && echo *) == "1 1.result 2 2.result 3 3.result" ]]

    # A job that Slurm stops has not finished, even if it then exits 0.
    mkdir batch/4
    echo 'trap "sleep 1; exit 0" TERM; echo waiting; sleep 1000 & wait' >batch/4/run
    on_head sbatch --array=4 "$EXAMPLES/slurm/batch.sbatch" tools.snap batch
    patiently a_running_job_said waiting
    on_head scancel --name cordon
    patiently queue_is_empty
    [[ ! -e batch/4.result ]]
}

@test "a finished job is not run again, and one whose VM fails is requeued with no result" {
    needs fcboot jq
    mkdir -p batch/{1,2,2.result}
    touch batch/{1,2}/run
    printf '#!/bin/sh\necho "scontrol $*"\n' >"$OUTSIDE/scontrol"
    chmod +x "$OUTSIDE/scontrol"
    export PATH=$OUTSIDE:$PATH SLURM_ARRAY_JOB_ID=7
    local attempt=("$EXAMPLES/slurm/batch.sbatch" missing.snap batch)

    SLURM_ARRAY_TASK_ID=2 run -0 "${attempt[@]}"
    SLURM_ARRAY_TASK_ID=1 run -125 "${attempt[@]}"
    said missing.snap
    said "scontrol requeue 7_1"
    SLURM_ARRAY_TASK_ID=1 SLURM_RESTART_COUNT=3 run -125 "${attempt[@]}"
    never_said requeue
    [[ $(cd batch && echo *) == "1 2 2.result" ]]
}
