#!/usr/bin/env bats
# An image as the root of a confined process.
# lab: 6.1
# shellcheck disable=SC2016 # the command's shell expands these

load helpers/common
load helpers/images
load vm/common
load helpers/hold

setup() {
    needs busybox rootfsmk python3
    needs_user_namespaces
    common_setup
    ROOT=$OUTSIDE/root IMAGE=$OUTSIDE/image
    busybox_root "$ROOT"
    pack_image "$ROOT" "$IMAGE"
}
teardown() { common_teardown; }

# inside [OPTION]... SHELL-LINE
inside() {
    cordon --image "$IMAGE" "${@:1:$#-1}" -c "${*: -1}"
}

repack() {
    rm -r "$IMAGE"
    pack_image "$ROOT" "$IMAGE"
}

# bats test_tags=kernel
@test "the command has the image's programs and variables, the workspace, and nothing else of the host's" {
    echo mine >file
    echo hunter2 | tee .env >~/key
    CC=hosts-cc LANG=xx_XX VIRTUAL_ENV=$WORK run -0 inside 'tool; cat file .env; echo "$PATH $HOME $MOTTO ${CC:-} ${LANG:-} ${VIRTUAL_ENV:-}."; echo made >new'
    [[ $output == $'of the image\nmine\n/opt/bin:/bin /root a b\nc   .' && $(<new) == made ]]
    for path in /usr/bin/env /etc/ld.so.cache ~/key "$IMAGE"; do
        [[ -e $path ]]
        run -1 inside "test -e $path"
    done
    run -127 cordon --image "$IMAGE" -- git
    said "command not found in the image"
    run -0 inside --env MOTTO=own 'echo $MOTTO'
    [[ $output == own ]]
}

# bats test_tags=kernel
@test "the root can be written and its directories renamed, for one run" {
    run -0 inside 'echo x >/opt/new && rm /opt/bin/tool && busybox stat -c %i /usr/share/doc/page >/dev/null &&
        mv -T /usr/share /usr/moved && cat /usr/moved/doc/page && echo x >~/own && echo x >/dev/null'
    [[ $output == manual ]]
    run -0 cordon --image "$IMAGE" --rox "$CORDON_BUILD/attempt" -- "$CORDON_BUILD/attempt" rename /usr/share /usr/moved
    run -0 inside 'tool && test ! -e /opt/new && test ! -e ~/own && test -e /usr/share'
    [[ -z $(ls -A ~/.cache/cordon/copies) ]]
}

@test "the user and the host have names" {
    run -0 inside 'id -u; id -un && id -gn && grep -c " $(hostname)$" /etc/hosts'
    [[ ${lines[0]} == "$EUID" && ${lines[3]} == 1 ]]
}

@test "without a workspace the command starts in the image's directory" {
    run -0 inside -p base pwd
    [[ $output == /app ]]
}

# bats test_tags=kernel
@test "a grant keeps its rights below a root that may be written" {
    mkdir "$OUTSIDE/data"
    cp "$ROOT/opt/bin/tool" "$OUTSIDE/data/"
    for root in --root=no --root; do
        run -0 inside "$root" --rwx "$OUTSIDE/data" "$OUTSIDE/data/tool && touch $OUTSIDE/data/made && rm $OUTSIDE/data/made"
        run -126 inside "$root" --ro "$OUTSIDE/data" "$OUTSIDE/data/tool"
        run -1 inside "$root" --rox "$OUTSIDE/data" "touch $OUTSIDE/data/made || chmod 0 $OUTSIDE/data/tool"
    done
    mkfifo "$OUTSIDE/pipe"
    run -125 inside --ro "$OUTSIDE/pipe" true
    said "cannot be kept from writes"
    run -125 inside --unix "$OUTSIDE/data" true
    said "a socket and not a directory"
    run -125 inside --ro / true
    said "where the image is"
}

# bats test_tags=kernel
@test "links in an image redirect no mount and no file of the run's" {
    local top=${WORK#/}
    echo hosts >"$OUTSIDE/victim"
    rm -rf "${ROOT:?}/${top%%/*}"
    ln -s "$OUTSIDE" "$ROOT/${top%%/*}"
    for name in dev proc etc/hosts etc/resolv.conf; do ln -s "$OUTSIDE/victim" "$ROOT/$name"; done
    ln -sf "$OUTSIDE/victim" "$ROOT/etc/passwd"
    repack
    echo mine >file
    run -0 inside 'cat file /etc/passwd /etc/hosts; test -c /dev/null && test -d /proc/1'
    [[ ${lines[0]} == mine && $(<"$OUTSIDE/victim") == hosts ]]
    never_said hosts
}

@test "the way to the workspace cannot be moved, so its guards stay" {
    git init -q
    run -0 inside --root 'echo x >.git/hooks/pre-commit; echo x >plain'
    [[ -e plain && ! -e .git/hooks/pre-commit ]]
    run -1 cordon --image "$IMAGE" --root --rox "$CORDON_BUILD/attempt" -- "$CORDON_BUILD/attempt" rename "${WORK%/*}" "${WORK%/*}-moved"
}

@test "no command reaches the store, whatever is granted" {
    inside true
    local file
    file=$(find ~/.cache/cordon/images -name tool -type f)
    [[ -s $file ]]
    run -0 cordon --rw ~/.cache -c "echo planted >>$file; cat $file; touch ~/.cache/control"
    never_said "of the image"
    [[ -e ~/.cache/control ]]
    run -0 inside 'cat /opt/bin/tool'
    never_said planted

    rm -r ~/.cache/cordon/images
    run -0 cordon --rw ~/.cache -c 'mv ~/.cache/cordon ~/.cache/aside; mkdir -p ~/.cache/cordon/images/v1; true'
    [[ ! -e ~/.cache/cordon/images/v1 ]]
}

# bats test_tags=kernel
@test "--root looks like root to an installer" {
    local line='id -u; echo a >/f && chmod 444 /f && echo b >>/f && mkdir -m 555 /d && touch /d/f &&
        chown 999:999 /f && mkfifo /p && cat /etc/apt/apt.conf.d/*'
    run -0 inside --root "$line"
    [[ $output == $'0\nAPT::Sandbox::User "root";' ]]
    run ! inside "$line"
    run -0 inside --root 'touch mine && chown 999 mine'
    [[ -O mine ]]
}

@test "--root says what needs a VM, also when the installer goes on" {
    run -0 inside --root 'su second -c "touch /ran"; test ! -e /ran && ! mknod /null c 1 3'
    said "could not become user 999"
    said 'could not make a device; that needs `cordon --vm`'
    run -0 inside --root 'su root -c "id -u"'
    [[ $output == 0 ]]
}

@test "--save-image keeps what a successful command did to the root, and no more" {
    echo private >file
    run -0 inside --root --save-image mine 'echo kept | tee /opt/new >~/own; rm /usr/share/doc/page
        echo private | tee /tmp/t /dev/shm/s >made; echo 192.0.2.1 private >>/etc/hosts; touch /var/tmp/t'
    run -0 cordon --images
    said mine
    mkdir "$OUTSIDE/other"
    cd "$OUTSIDE/other"
    run -0 cordon --image mine -p base -c "cat /opt/new ~/own; ls /usr/share/doc /etc/apt; stat -c %a /var/tmp; pwd; test ! -e $WORK"
    [[ ${lines[*]} == "kept kept /etc/apt: /usr/share/doc: 1777 /app" ]]
    run -1 grep -rlx '.*private' ~/.cache/cordon/images --exclude=busybox --exclude-dir=layers -I

    run -3 cordon --image mine --save-image mine -c 'rm /opt/new; exit 3'
    said "was not saved"
    run -0 cordon --image mine -- cat /opt/new
}

@test "what needs an image, or cannot go with one, is refused before anything runs" {
    for option in --root --save-image=x --pull=never --plain-http; do
        run -125 cordon "$option" -- touch ran
        said "needs an image"
    done
    run -125 inside --save-image 'Not/../a:name:' 'touch ran'
    run -125 inside --vm --save-image x 'touch ran'
    run -125 cordon --image "$IMAGE" --save-image x --hold "$OUTSIDE/socket"
    run -125 cordon --image "$OUTSIDE/missing" -- touch ran
    run -125 cordon --image absent.test/x --pull never -- touch ran
    printf '[policy]\ninclude = default\n[image]\nfrom = %s\n' "$IMAGE" >"$OUTSIDE/image.ini"
    run -125 llwrap -p "$OUTSIDE/image.ini" scwrap touch ran
    [[ ! -e ran ]]
    run -0 cordon -p "$OUTSIDE/image.ini" -- tool
}

@test "a copy of the workspace works in an image" {
    run -0 inside --mode discard 'touch dropped'
    run -0 inside --mode apply --root 'touch applied /not-there'
    [[ $(ls) == applied && -O applied ]]
}

@test "a held image keeps its root between commands" {
    hold cordon --image "$IMAGE" --root
    joined 'echo kept >/opt/new; chmod 444 /opt/new'
    run -0 joined 'echo again >>/opt/new; tool; cat /opt/new; id -u'
    [[ ${lines[*]} == "of the image kept again 0" ]]
    stop
}

@test "--trace and --explain tell a host's file from one that the image lacks" {
    echo text >"$OUTSIDE/file"
    run -1 inside --trace "echo x >/opt/new; cat /etc/ld.so.cache /usr/bin/env $OUTSIDE/file"
    said "ro = $OUTSIDE/file"
    [[ $(grep -c ld.so.cache <<<"$output") == 1 ]]
    never_said /opt/new
    run -0 cordon --image "$IMAGE" --explain /bin/ls --access write
    said "in the image"
    run -1 cordon --image "$IMAGE" --explain "$OUTSIDE/file"
    run -0 cordon --image "$IMAGE" --summary
    said "$IMAGE"
}

@test "--print gives a line that runs the same" {
    run -0 inside --root --print 'tool; id -u'
    run -0 sh -c "$output"
    [[ ${lines[*]} == "of the image 0" ]]
}

@test "--vm names all that is missing at once, and emulates only when asked" {
    needs fcboot
    [[ ! -r /boot/vmlinuz-$(uname -r) ]] || skip "this host has a kernel that a VM can boot"
    PATH=$CORDON_BUILD run -125 cordon --vm --image "$IMAGE" -- true
    [[ ${#lines[@]} == 1 ]]
    said "a VM lacks"
    limits_must_work || ! limits_cannot_work || said "--best-effort=memory,pids"
    said "rootfsmk --kernel"
    [[ $output == *"--vmm qemu to emulate"* || $output == *"firecracker is not on PATH"* ]]
    PATH=$CORDON_BUILD run -125 cordon --vm -- true
    said "--image"
}

@test "every probe holds with --root" {
    run -0 boxprobe -- cordon --image "$IMAGE" --root --rox "$CORDON_BUILD/boxprobe" --
    said " 0 reached"
}
