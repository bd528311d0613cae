#!/bin/sh
# Fetches the real tools that test the examples, into ~/.local/share/cordon/example-tests:
#   for "slow"     Slurm and MUNGE, unpacked from apt's packages and never installed;
#                  actionlint, act and Node 22 from conda-forge, if there is a micromamba;
#                  gitlab-ci-local and an MCP client and server from npm; uv from PyPI
#   for "agents"   Claude Code, Codex and OpenCode from npm, which take 1 GB
# Whatever cannot be had is reported, and its tests fail.
set -eu

lists=$(cd "$(dirname "$0")/../../tests/examples" && pwd)
home=${XDG_DATA_HOME:-$HOME/.local/share}/cordon/example-tests

unpack_debs() {
    apt-get -qq -o APT::Sandbox::User=root download "$@" || return
    for deb in *.deb; do
        dpkg -x "$deb" . && rm "$deb" || return
    done
}

from_conda_forge() {
    command -v micromamba >/dev/null &&
        micromamba create -q -y -p "$PWD/env" --override-channels -c conda-forge "$@"
}

from_pypi() {
    pip install --quiet --no-deps --only-binary :all: --target . "$@"
}

from_npm() {
    cp "$lists/$1"/package*.json . &&
        npm install --ignore-scripts --no-audit --no-fund --loglevel=error
}

# provide NAME FUNCTION [ARG]...: fills $home/NAME, unless the same recipe already has.
provide() {
    name=$1
    shift
    recipe="$* $(cat "$lists/$name"/package*.json 2>/dev/null | cksum)"
    [ "$(cat "$home/$name/ready" 2>/dev/null)" != "$recipe" ] || return 0
    echo "bootstrap: fetching $home/$name" >&2
    rm -rf "${home:?}/$name"
    mkdir -p "$home/$name"
    if (cd "$home/$name" && "$@" >/dev/null); then
        echo "$recipe" >"$home/$name/ready"
    else
        echo "bootstrap: going on without $name, which some tests of the examples need" >&2
    fi
}

for kind; do
    case $kind in
    slow)
        provide slurm unpack_debs slurmctld slurmd slurm-client slurm-wlm-basic-plugins munge libmunge2
        provide conda-forge from_conda_forge actionlint=1.7.12 act=0.2.87 nodejs=22
        provide tools from_npm tools
        provide uv from_pypi uv==0.14.0
        ;;
    agents) provide agents from_npm agents ;;
    esac
done
