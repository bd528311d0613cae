#!/usr/bin/env bats
# user: ordinary, slow
# shellcheck disable=SC2016,SC2088 # the inner shells expand these, and ~ is for cordon

load helpers/common
load helpers/process

@test "a path's verdict names the rule with its file and line, and the line that would change it" {
    echo data >"$OUTSIDE/file"
    printf '[policy]\ninclude = default\n[files]\nro = %s\n' "$OUTSIDE" >~/p.ini
    run -0 cordon -p ~/p.ini --explain "$OUTSIDE/file"
    [[ ${lines[1]} == "  read     allowed  by \`ro = $OUTSIDE\` from $HOME/p.ini:4; \`hide = $OUTSIDE/file\` would deny it" ]]
    [[ ${lines[2]} == "  write    denied "*"add \`rw = $OUTSIDE/file\` to [files]" ]]
    run -1 cordon -p ~/p.ini --access write --explain "$OUTSIDE/file"
    run -1 cordon --explain "$OUTSIDE/file"
    said "no rule grants it"
    run -0 cordon --explain new/file
    said "(does not exist)"
}

@test "a guard is named, and so is a secret" {
    make_repository
    echo TOKEN=1 >.env
    mkdir ~/.ssh
    run -1 cordon --explain .env
    said "hidden by \`hide-untracked = -\${CORDON_PROJECT}/**/.env\` from profile guard:"
    said "add \`unhide = $WORK/.env\` to [files] (secret)"
    run -1 cordon --access write --explain .git/hooks/pre-commit
    said 'protected by `protect-git = yes`'
    run -1 cordon --access write --explain .mcp.json
    said "add \`unprotect = $WORK/.mcp.json\` to [files]"
    run -1 cordon --explain '~/.ssh'
    said 'add `ro = ~/.ssh` to [files] (secret)'
}

@test "the advice on an oddly named file is a line that works, and prints as text" {
    for name in 'a #b' 'cost$1${x}' "it's; \"odd\" " 'é'; do
        echo data >"$OUTSIDE/$name"
        run -1 cordon --events "$OUTSIDE/events" --access read --explain "$OUTSIDE/$name"
        if [[ $name == it* ]]; then
            never_said "; add"
            continue
        fi
        printf '[files]\n%s\n' "$(tail -n 1 "$OUTSIDE/events" | jq -r .advice)" >~/p.ini
        [[ $(cordon -p default -p ~/p.ini cat "$OUTSIDE/$name") == data ]]
    done
    touch "$OUTSIDE/"$'\033[2J\nrw = x'
    run -1 cordon --access read --explain "$OUTSIDE/"$'\033[2J\nrw = x'
    [[ ${#lines[@]} == 2 && $output != *$'\033'* ]]
}

@test "a host's verdict is egressctl's" {
    needs egressctl
    rules=(--allow '*.a.test' --allow b.test:80 --allow-private 10.1.0.0/16:22)
    for host in x.a.test:443 a.test:443 B.test.:80 b.test:443 10.1.2.3:22 10.2.0.1:22 169.254.0.1:80 '[2001:db8::1]:443'; do
        run egressctl check "${rules[@]}" "$host"
        run "-$status" cordon "${rules[@]}" --explain "$host"
    done
    run -0 cordon "${rules[@]}" --explain x.a.test:443
    said 'by `allow = *.a.test` from the command line'
    run -1 cordon --explain b.test:8443 --explain localhost:5432
    said 'add `allow = b.test:8443` to [network]'
    said 'add `host-port = 5432`'
    run -0 cordon --host-port 5432 --explain 127.0.0.1:5432
    run -0 cordon --audit --explain b.test:443
    said reported
}

@test "a system call's verdict is the filter's" {
    run -1 cordon --explain ptrace
    said 'add `allow = ptrace` to [syscalls]'
    run -0 cordon --allow-syscall @debug --explain ptrace
    said 'by `allow = @debug`'
    run -0 cordon --explain uname
    launched "$ATTEMPT" call getppid
    run -1 cordon --allow-syscall getppid --deny-syscall getppid --explain getppid
    said 'by `deny = getppid`'
    run -1 launched --allow-syscall getppid --deny-syscall getppid "$ATTEMPT" call getppid
    run -1 cordon --explain @mount
    said pivot_root
    run -1 cordon --no-exec --explain execve
    run -0 cordon --explain ioctl
    said arguments
}

@test "a subject that is nothing, or could be either, is refused with the cure" {
    run -125 cordon --explain ptrce
    said "did you mean 'ptrace'?"
    run -125 cordon --explain a.test
    said "./a.test and a host as a.test:443"
    run -125 cordon --explain ''
    run -125 cordon --explain https://a.test/x
    run -125 cordon --explain '*.a.test:443'
    ln -s loop loop
    run -125 cordon --explain loop
    run -125 cordon --access fly --explain .
    run -125 cordon --access read true
    run -125 cordon --ro /no/such/path --explain .
    run -0 cordon --explain . touch ran
    [[ ! -e ran ]]
}

@test "--summary has the effective policy in a few lines, and no variable's value" {
    echo TOKEN=1 >.env
    run -0 cordon --ro "$OUTSIDE" --allow a.test --env KEY=hunter2 --timeout 5m --mode discard \
        --deny-syscall memfd_create --summary
    ((${#lines[@]} < 16))
    grep -E "^Read, write and execute: .*$WORK" <<<"$output"
    grep -E "^Read: .*$OUTSIDE" <<<"$output"
    grep -E "^Hidden.*: $WORK/.env(,|$)" <<<"$output"
    grep -E '^Network.*: a.test' <<<"$output"
    grep -E '^Variables.* KEY,' <<<"$output"
    said "timeout 5m"
    said "thrown away"
    said "not memfd_create"
    never_said hunter2
    run -0 cordon -p base --summary
    said "Network: none"
    never_said "$WORK"
}

@test "for a VM or a component, hosts and the summary are answered, and the rest refused" {
    run -0 cordon --rootfs r.ext4 --allow a.test --ro "$OUTSIDE" --summary --explain a.test:443
    said "throw-away VM"
    said "A copy of the workspace: $WORK"
    said "Read: $OUTSIDE"
    never_said /usr
    run -125 cordon --rootfs r.ext4 --explain /etc/passwd
    said "a VM has its own files"
    run -1 cordon --rw "$OUTSIDE" --summary --explain a.test:443 tool.wasm
    said "Read and write: $OUTSIDE"
    said "a component has no network"
    run -125 cordon --explain ptrace tool.wasm
}

@test "the examples of cordon-explain(1) work" {
    make_repository
    run -0 sh -ec "$(man_examples cordon-explain.1)"
    said read-only
    grep -q 'timeout 5m' sandbox.txt
}
