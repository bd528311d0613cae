# egressctl, and the tools that compile its eBPF.

AC_ARG_VAR([BPF_CLANG], [the clang that compiles eBPF])
AC_ARG_VAR([BPFTOOL], [bpftool, which turns eBPF into a C header])
AC_CHECK_PROGS([BPF_CLANG], [clang clang-19 clang-18 clang-17 clang-16 clang-15 clang-14])

# Ubuntu's bpftool on PATH is a wrapper that fails unless the running kernel has its own.
AC_MSG_CHECKING([for a bpftool that works])
for cordon_tool in $BPFTOOL bpftool /usr/sbin/bpftool /usr/lib/linux-tools*/bpftool \
                   /usr/lib/linux-tools/*/bpftool ""; do
    "$cordon_tool" gen help >/dev/null 2>&1 && break
done
BPFTOOL=$cordon_tool
AC_MSG_RESULT([${BPFTOOL:-no}])

CORDON_NEED([clang], [clang], [command -v "${BPF_CLANG%% *}" >/dev/null])
CORDON_NEED([bpftool], [bpftool], [test -n "$BPFTOOL"])

CORDON_PROGRAM([egressctl], [seccomp])
# Without it, nswrap refuses only --gate.
AM_CONDITIONAL([BUILD_CORDON_GATEWAY],
               [test "$have_seccomp" = yes && test "$build_egressctl$build_nswrap" != nono])
# With it comes cordon-secrets. Without them, a gate refuses only secrets and path rules.
CORDON_PROGRAM([cordon-opener], [expat seccomp tls])
CORDON_PROGRAM([askwrap])
CORDON_PROGRAM([ebpf], [bpf clang bpftool], [egressctl])
AS_IF([test "$build_ebpf" = yes],
      [cordon_ebpf=1 cordon_modules=libbpf cordon_symbol=bpf_object__load],
      [cordon_ebpf=0 cordon_modules= cordon_symbol=seccomp_init BPF_LIBS=])
AC_DEFINE_UNQUOTED([HAVE_EBPF], [$cordon_ebpf], [1 if egressctl has its eBPF programs, else 0.])

# egressctl needs the shared C library for getaddrinfo. Each other one adds to its start-up time.
EGRESSCTL_LIBS="$INIH_LIBS $BPF_LIBS $SECCOMP_LIBS"
AS_IF([test "$build_egressctl" = yes && test "$enable_static_wrappers" != no], [
    cordon_saved=$LIBS
    LIBS="-Wl,-Bstatic $($PKG_CONFIG --static --libs inih $cordon_modules libseccomp) -Wl,-Bdynamic"
    AC_MSG_CHECKING([whether egressctl's libraries link statically])
    AC_LINK_IFELSE([AC_LANG_CALL([], [$cordon_symbol])],
                   [EGRESSCTL_LIBS=$LIBS; AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
    LIBS=$cordon_saved
])
AC_SUBST([EGRESSCTL_LIBS])

# For <asm/types.h>, which clang does not look for when its target is eBPF.
cordon_sysroot=$($CC -print-sysroot 2>/dev/null)
AC_SUBST([BPF_INCLUDES], ["-idirafter $cordon_sysroot/usr/include/$($CC -print-multiarch 2>/dev/null)"])
