# bootstrap TAR [OPTION]...: has mmdebstrap make a root of this distribution, from this host's apt
# sources. Exits 77 if the packages cannot be fetched.
bootstrap() {
    local source sources=() options=("${@:2}")
    for source in /etc/apt/sources.list /etc/apt/sources.list.d/{debian,ubuntu}.sources; do
        if [[ -s $source ]]; then sources+=("$source"); fi
    done
    while IFS= read -r source; do
        options+=("--aptopt=$source")
    done < <(apt-config dump --no-empty Acquire::{http,https,Check-Valid-Until,Check-Date})
    # shellcheck source=/dev/null
    mmdebstrap --quiet --format=tar "${options[@]}" \
        "$(. /etc/os-release && echo "$VERSION_CODENAME")" "$1.part" "${sources[@]}" </dev/null ||
        exit 77
    mv "$1.part" "$1"
}
