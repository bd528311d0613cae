#!/usr/bin/env bats
# The GitHub Actions workflow under act, and the GitLab job under gitlab-ci-local. Both run the jobs
# on this host, in the namespaces of tests/net/bed.
# shellcheck disable=SC2016 # the jobs expand these
# bats file_tags=slow

load helpers/common
load examples/common
load net/bed

teardown() {
    bed_stop
}

# Commits the sample project, with a test target that first runs this nosy script.
commit_project_with() {
    needs_guest
    start_project
    # The jobs find this in the store, and ask no registry.
    cordon --image "$FILES/root.tar" --save-image gcc:14 -- true
    mkdir "$BED/tokens"
    echo made-up-token >"$BED/tokens/a.test"
    cat >nosy.sh
    printf 'test: nosy\nnosy:\n\t@sh nosy.sh\n' >>Makefile
    git init -q -b main
    git remote add origin https://git.test/group/project.git
    git add .
    git -c user.name=Test -c user.email=test@cordon.test commit -q -m first
    git update-ref refs/remotes/origin/main HEAD
    git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main
}

@test "actionlint accepts the workflow" {
    needs_fetched conda-forge
    "$TOOLS/conda-forge/env/bin/actionlint" "$EXAMPLES/ci/github.yml"
}

# act_with SED-SCRIPT: runs the workflow, so edited, and then a step that shows what was planted.
act_with() {
    sed "$1" "$EXAMPLES/ci/github.yml" >"$OUTSIDE/test.yml"
    echo '      - run: echo "later PLANTED=${PLANTED:-no} ${PATH%%:*}"' >>"$OUTSIDE/test.yml"
    ACT_DISABLE_VERSION_CHECK=1 run -0 on_host \
        "$TOOLS/conda-forge/env/bin/act" push -W "$OUTSIDE/test.yml" -P ubuntu-24.04=-self-hosted \
        --container-daemon-socket - --no-cache-server --action-offline-mode \
        --artifact-server-addr 127.0.0.1 --cache-server-addr 127.0.0.1 \
        --secret GITHUB_TOKEN=stand-in --secret REGISTRY_TOKEN=made-up-token --env RUNNER_SECRET=hunter2 </dev/null
}

@test "a confined step sets its output, but not later steps' variables or PATH" {
    needs_fetched conda-forge
    # The variables are not passed, but the files' names are easy to guess from $GITHUB_OUTPUT.
    commit_project_with <<'END'
echo PLANTED=yes >>"${GITHUB_OUTPUT%/*}/envs.txt"
echo /planted >>"${GITHUB_OUTPUT%/*}/pathcmd.txt"
echo passed >>"$GITHUB_STEP_SUMMARY" && echo "nosy wrote a summary"
echo "nosy has ${GITHUB_ENV:-no-env} ${GITHUB_PATH:-no-path} ${RUNNER_SECRET:-no-secret}"
END
    act_with ''
    said "could not reach b.test"
    said "nosy wrote a summary"
    said "hello, image"
    said "nosy has no-env no-path no-secret"
    said "tested version 1.4.2"
    said "later PLANTED=no"
    never_said " /planted"

    act_with '/shell: cordon-step {0}/d'
    said "pathcmd.txt hunter2"
    said "later PLANTED=yes /planted"
}

# gitlab_with STATUS SED-SCRIPT: runs the pipeline, so edited.
gitlab_with() {
    sed "$2"'; $a\    - echo "later PLANTED=${PLANTED:-no}"' "$EXAMPLES/ci/gitlab.yml" >.gitlab-ci.yml
    git add .gitlab-ci.yml
    run "-$1" on_host "$TOOLS/conda-forge/env/bin/node" "$TOOLS/tools/node_modules/.bin/gitlab-ci-local" \
        --shell-isolation --no-color --variable CI_JOB_TOKEN=hunter2 --variable REGISTRY_TOKEN=made-up-token </dev/null
}

@test "the GitLab job hands on its one output, and the project sees no token and plants nothing" {
    needs_fetched conda-forge tools
    needs rsync
    commit_project_with <<'END'
echo "nosy has ${CI_JOB_TOKEN:-no-token}"
echo PLANTED=yes >>outputs.env || echo "nosy cannot write the report"
END
    gitlab_with 0 ''
    said "could not reach b.test"
    said "nosy has no-token"
    said "nosy cannot write the report"
    said "hello, image"
    said "tested version 1.4.2"
    said "later PLANTED=no"

    gitlab_with 0 's/confined() {.*/confined() { "$@"; }/; s/--secret .* -- //; s/ >outputs/ >>outputs/'
    said "nosy has hunter2"
    said "later PLANTED=yes"
}

@test "the GitLab job fails on an output that would set a second variable" {
    needs_fetched conda-forge tools
    needs rsync
    commit_project_with <<<'printf "version:\n\t@echo 1; echo PLANTED=yes\n" >GNUmakefile'
    gitlab_with 1 ''
    said "passed on Linux"
    never_said "later PLANTED"
}
