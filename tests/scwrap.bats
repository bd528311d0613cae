#!/usr/bin/env bats
# lab: 6.1 6.12
# user: ordinary

load helpers/common
load helpers/process

# bats test_tags=kernel
@test "the default refuses tracing, namespaces, mounts, bpf, keyrings and the like" {
    # Arguments that do nothing, and that the kernel answers with anything but EPERM.
    for call in "ptrace 2 0" "process_vm_readv 0" "unshare 0x10000000" "setns -1" "mount 1 1 1" \
        "bpf 9999" "perf_event_open 1" "keyctl 9999" "add_key 1" "userfaultfd 0xffff" \
        "personality 0x400000" "socket 2 1 0" "socket 10 2 0" "socket 38 5 0" "socket 40 1 0"; do
        # shellcheck disable=SC2086 # several words
        run "$ATTEMPT" call $call
        [[ $output != EPERM ]] || continue
        # shellcheck disable=SC2086
        run -1 scwrap "$ATTEMPT" call $call
        said EPERM
        refused=$((${refused:-0} + 1))
    done
    ((refused >= 12))
    "$ATTEMPT" clone-user
    run -1 scwrap "$ATTEMPT" clone-user
}

# bats test_tags=kernel
@test "loading a module is a violation" {
    # Without capabilities the kernel answers EPERM too; killing shows who refused.
    run -1 "$ATTEMPT" call finit_module -1
    run -159 scwrap --on-violation kill "$ATTEMPT" call finit_module -1
}

# bats test_tags=kernel
@test "clone3 and unknown calls get ENOSYS, also when violations kill" {
    run -1 "$ATTEMPT" call clone3
    said EINVAL
    for call in clone3 500 9999; do
        run -1 scwrap --on-violation kill "$ATTEMPT" call $call
        said ENOSYS
    done
}

@test "--network opens IP sockets, or the kinds named" {
    scwrap --network "$ATTEMPT" call socket 2 1 0
    scwrap --network "$ATTEMPT" call socket 2 2 0
    scwrap --network=tcp "$ATTEMPT" call socket 2 1 6
    run -1 scwrap --network=tcp "$ATTEMPT" call socket 2 2 0
    run -125 scwrap --network=sctp true
}

@test "--allow and --deny take names and groups, and deny wins" {
    run -1 scwrap --allow ptrace "$ATTEMPT" call ptrace 2 0
    said ESRCH
    scwrap --allow @namespaces "$ATTEMPT" clone-user
    scwrap --deny @namespaces sh -c '/bin/true; true'
    scwrap "$ATTEMPT" call getppid
    run -1 scwrap --deny getppid,memfd_create --allow getppid "$ATTEMPT" call getppid
    run -1 scwrap --deny @sockets "$ATTEMPT" call socket 1 1 0
    run -125 scwrap --deny ptarce true
    said "did you mean 'ptrace'"
    run -125 scwrap --allow @debgu true
    said "did you mean '@debug'"
}

# bats test_tags=kernel
@test "--on-violation gives an errno, kills, or lets the call through" {
    run -1 scwrap --on-violation errno --deny getppid "$ATTEMPT" call getppid
    run -159 scwrap --on-violation kill --deny getppid "$ATTEMPT" call getppid
    scwrap --on-violation log --deny getppid "$ATTEMPT" call getppid
}

# bats test_tags=kernel
@test "--no-exec starts the command and lets it run nothing else" {
    for action in exec exec-at; do
        scwrap "$ATTEMPT" $action /bin/true
        for chain in "scwrap --no-exec" "scwrap --no-exec llwrap -p base ${GRANT_ATTEMPT[*]}" \
            "cordon --no-exec ${GRANT_ATTEMPT[*]}"; do
            # shellcheck disable=SC2086 # several words
            run -1 $chain "$ATTEMPT" $action /bin/true
            said EPERM
        done
    done
    run -0 scwrap --no-exec env
    never_said EXEC_KEY
}

write_profile() {
    cat >profile.json <<'END'
{"defaultAction": "SCMP_ACT_ALLOW",
 "archMap": [{"architecture": "SCMP_ARCH_X86_64", "subArchitectures": ["SCMP_ARCH_X86", "SCMP_ARCH_X32"]}],
 "syscalls": [
  {"names": ["getppid", "mseal", "no_such_call"], "action": "SCMP_ACT_ERRNO", "errnoRet": 5, "args": null},
  {"names": ["socket"], "action": "SCMP_ACT_ERRNO",
   "args": [{"index": 0, "value": 2, "op": "SCMP_CMP_EQ"}]},
  {"names": ["memfd_create"], "action": "SCMP_ACT_KILL_PROCESS", "includes": {"caps": ["CAP_SYS_ADMIN"]}},
  {"names": ["memfd_create"], "action": "SCMP_ACT_KILL_PROCESS", "includes": {"arches": ["s390x"]}},
  {"names": ["memfd_create"], "action": "SCMP_ACT_KILL_PROCESS", "includes": {"minKernel": "99.0"}},
  {"name": "keyctl", "action": "SCMP_ACT_KILL_PROCESS", "includes": {"minKernel": "4.8"}}]}
END
}

@test "--oci loads a Docker profile, or a runtime's config.json" {
    write_profile
    jq '{linux: {seccomp: .}}' profile.json >config.json
    for file in profile.json config.json; do
        run -1 scwrap --oci $file "$ATTEMPT" call getppid
        said EIO
    done
    # mseal, which older versions of libseccomp cannot name.
    run -1 scwrap --oci profile.json "$ATTEMPT" call 462
    said EIO
    run -1 scwrap --oci profile.json "$ATTEMPT" call socket 2 1 0
    scwrap --oci profile.json "$ATTEMPT" call socket 1 1 0
    run -1 scwrap --oci profile.json "$ATTEMPT" call memfd_create
    said EFAULT
    run -159 scwrap --oci profile.json "$ATTEMPT" call keyctl 9999
    run -1 scwrap --oci profile.json --deny socket "$ATTEMPT" call socket 1 1 0
}

@test "a call that is newer than a refusing profile gives ENOSYS" {
    # Every call below clone3, which is 435 everywhere, but getppid.
    "$PYTHON" -Sc 'import ctypes, json
name = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_num_arch
name.restype = ctypes.c_char_p
names = [n.decode() for n in (name(0, i) for i in range(435)) if n and n != b"getppid"]
print(json.dumps({"defaultAction": "SCMP_ACT_ERRNO",
                  "syscalls": [{"names": names, "action": "SCMP_ACT_ALLOW"}]}))' >old.json
    run -1 scwrap --oci old.json "$ATTEMPT" call clone3
    said ENOSYS
    scwrap --oci old.json "$PYTHON" -Sc 'import threading; threading.Thread(target=print).start()'
    run -1 scwrap --oci old.json "$ATTEMPT" call getppid
    said EPERM
    jq '.syscalls[0].names += ["openat2"]' old.json >newer.json
    run -1 scwrap --oci newer.json "$ATTEMPT" call clone3
    said EPERM
    jq '.defaultAction = "SCMP_ACT_ALLOW"' old.json >open.json
    run -1 scwrap --oci open.json "$ATTEMPT" call clone3
    said EINVAL

    jq '.defaultErrnoRet = 5' old.json >number.json
    run -1 scwrap --oci number.json "$ATTEMPT" call getppid
    said EIO
    jq '.defaultErrno = "EACCES"' number.json >string.json
    run -1 scwrap --oci string.json "$ATTEMPT" call getppid
    said EACCES
}

@test "Podman's errno, as a name or a number in a string, wins over errnoRet" {
    write_profile
    for errno in EACCES:EACCES 22:EINVAL :EIO; do
        jq --arg errno "${errno%:*}" '.syscalls[0].errno = $errno' profile.json >podman.json
        run -1 scwrap --oci podman.json "$ATTEMPT" call getppid
        said "${errno#*:}"
    done
    jq '.syscalls[0].errno = "ENOSUCH"' profile.json >bad.json
    run -125 scwrap --oci bad.json true
    said ENOSUCH
}

@test "a profile that cannot be enforced as it is written is refused" {
    write_profile
    for change in 'del(.defaultAction)' '.syscalls[0].action = "SCMP_ACT_NOTIFY"' '.syscalls = 3' \
        '.syscalls[1].args[0].index = 6' '.syscalls[1].args[0].op = "EQ"' '[.]' 'del(.syscalls[0].names)'; do
        jq "$change" profile.json >bad.json
        run -125 scwrap --oci bad.json true
        said bad.json
    done
    head -c 100 profile.json >bad.json
    run -125 scwrap --oci bad.json true
    run -125 scwrap --oci profile.json --allow ptrace true
}

@test "--export writes a filter that another program can load" {
    scwrap --deny getppid --export filter.bpf
    scwrap --deny getppid --export | cmp - filter.bpf
    load_filter='import ctypes, os, struct, sys
code = ctypes.create_string_buffer(open("filter.bpf", "rb").read())
program = struct.pack("HP", len(code) // 8, ctypes.addressof(code))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0 and prctl(22, 2, program) == 0
os.execv(sys.argv[1], sys.argv[1:])'
    run -1 "$PYTHON" -Sc "$load_filter" "$ATTEMPT" call getppid
    [[ $output == EPERM ]]
}

@test "the manual lists the groups that --list does" {
    run -0 scwrap --list
    for line in "${lines[@]}"; do
        grep -qF -- "${line%%$'\t'*}" "$SOURCE_TREE/man/scwrap.1"
    done
}
