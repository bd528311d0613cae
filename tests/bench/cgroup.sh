#!/usr/bin/env bash
# What cgwrap adds to the start and end of a command.
# shellcheck source=common.bash
. "$(dirname "$0")/common.bash"

limits='--memory 512M --cpus 2 --pids 256'
commands=(
    bare /bin/true
    'timeout 10' 'timeout 10 /bin/true'
    'cgwrap --timeout' 'cgwrap --timeout 10 /bin/true'
)
# shellcheck disable=SC2086 # several options
if cgwrap $limits true; then
    commands+=('cgwrap with limits' "cgwrap $limits /bin/true")
fi
measure 10 100 "${commands[@]}"

if [[ ${MEDIAN[cgwrap with limits]:-} ]]; then
    target 'ms that cgwrap adds with memory, cpus and pids limits' \
        "${MEDIAN[cgwrap with limits]} - ${MEDIAN[bare]}" 2
else
    echo 'skipped: this user cannot set cgroup limits here'
fi
