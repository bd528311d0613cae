# For the tests of commands in images. Load helpers/common first.

# busybox_root DIR: the files of a small image.
busybox_root() {
    local applet
    mkdir -p "$1"/{bin,etc/apt,opt/bin,root,tmp,usr/share/doc,var/tmp}
    cp "$(command -v busybox)" "$1/bin/"
    for applet in $(busybox --list); do [[ -e $1/bin/$applet ]] || ln -s busybox "$1/bin/$applet"; done
    printf '%s\n' 'root:x:0:0::/root:/bin/sh' 'second:x:999:999::/:/bin/sh' >"$1/etc/passwd"
    printf '%s\n' 'root:x:0:' 'second:x:999:' >"$1/etc/group"
    printf '#!/bin/sh\necho of the image\n' >"$1/opt/bin/tool"
    chmod +x "$1/opt/bin/tool"
    echo manual >"$1/usr/share/doc/page"
    chmod 1777 "$1"/{tmp,var/tmp}
}

# pack_image DIR LAYOUT: with the settings of helpers/make-image.
pack_image() {
    tar -C "$1" --owner 0 --group 0 -cf "$2.tar" .
    "$SOURCE_TREE/tests/helpers/make-image" oci "$2" "$2.tar"
}
