# Debian's packages for any architecture, through this host's apt sources. apt keeps its state for
# a foreign one in the lab's cache, so the host's own packages and architectures stay as they are.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/cordon-lab
case $(uname -m) in
aarch64) native=arm64 ;;
*) native=amd64 ;;
esac

# use_apt ARCH: sets the array $apt to the options for apt-get and apt-cache. apt fails if another
# has its state, so this waits for that, and keeps it locked by the descriptor $apt_lock.
use_apt() {
    apt=()
    [[ $1 != "$native" ]] || return 0
    local state=$cache/apt-$1
    mkdir -p "$state"/{lists/partial,cache/archives/partial}
    exec {apt_lock}>"$state/status"
    flock "$apt_lock"
    apt=(-o APT::Architecture="$1" -o APT::Architectures="$1" -o APT::Sandbox::User="$(id -un)"
        -o Dir::State::Lists="$state/lists" -o Dir::State::Status="$state/status"
        -o Dir::Cache="$state/cache")
    apt-get -qq "${apt[@]}" update >&2 || echo "some package lists could not be fetched" >&2
}

# unpack_packages ARCH DIR PACKAGE...: with all that they depend on. None of their scripts runs.
unpack_packages() {
    local root=$2 name link
    use_apt "$1"
    mkdir -p "$root"/{debs/partial,usr/{bin,lib,sbin}}
    for name in bin lib sbin; do ln -s "usr/$name" "$root/"; done
    apt-get -qq "${apt[@]}" -o Dir::Cache::Archives="$root/debs" --download-only \
        --no-install-recommends install "${@:3}" >&2
    [[ ! ${apt_lock-} ]] || exec {apt_lock}>&-
    for name in "$root"/debs/*.deb; do
        dpkg-deb --fsys-tarfile "$name" | tar -xpC "$root" --no-same-owner --keep-directory-symlink \
            --exclude=./usr/share/{doc,info,locale,man}/*
    done
    rm -r "$root/debs"
    # A linker on the host would follow an absolute link out of the tree.
    find "$root/usr/lib" -name '*.so' -lname '/*' | while read -r link; do
        ln -sfr "$root$(readlink "$link")" "$link"
    done
}

# cached NAME KEY FUNCTION: prints the path of a directory that `FUNCTION DIR` has filled. It is made
# once for each KEY, and those of earlier keys go when they have been unused for a day.
cached() {
    local directory lock
    directory=$cache/$1-$(cksum <<<"$2" | cut -d' ' -f1)
    mkdir -p "$cache"
    if [[ ! -d $directory ]]; then
        exec {lock}>"$cache/$1.lock"
        flock "$lock"
        if [[ ! -d $directory ]]; then
            find "$cache" -maxdepth 1 -name "$1-[0-9]*" -mtime +0 -exec rm -rf {} +
            rm -rf "$directory.part"
            mkdir "$directory.part"
            "$3" "$directory.part" >&2
            mv "$directory.part" "$directory"
        fi
        exec {lock}>&-
    fi
    touch -c "$directory" 2>/dev/null || true
    echo "$directory"
}

# What cordon and its unit tests link.
# shellcheck disable=SC2034 # for the scripts that load this
libraries=(libarchive-dev libbpf-dev libc6-dev libcmocka-dev libcurl4-openssl-dev libexpat1-dev
    libext2fs-dev libinih-dev libisal-dev libjson-c-dev libseccomp-dev libssl-dev libxxhash-dev
    nettle-dev zlib1g-dev)
