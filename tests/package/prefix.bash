# For tests of what is installed. Load helpers/common first.

# in_build ARG...: runs make in the build directory.
in_build() {
    env -u MAKEFLAGS -u MFLAGS -u MAKELEVEL make -s -C "$CORDON_BUILD" "$@" >/dev/null
}

# For setup_file: installs the build in $PREFIX, below a home directory that no sandbox grants.
# CORDON_INSTALLED names a prefix to test instead.
install_once() {
    export PREFIX=${CORDON_INSTALLED:-"$BATS_FILE_TMPDIR/home/my tools, & more"}
    [[ ${CORDON_INSTALLED:-} ]] || in_build install prefix="$PREFIX"
}

# For setup.
use_prefix() {
    common_setup
    mkdir -p "$BATS_FILE_TMPDIR/home"
    HOME=$BATS_FILE_TMPDIR/home
    PATH=$PREFIX/bin:${PATH//"$CORDON_BUILD:"/}
}

# Prints the names of the installed programs that take options.
installed_programs() {
    # shellcheck disable=SC2016 # make expands it
    env -u MAKEFLAGS make -s --no-print-directory -C "$CORDON_BUILD" \
        --eval 'names: ; @printf "%s\n" $(bin_PROGRAMS)' names
}
