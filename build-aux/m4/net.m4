# egressctl, and the tools that compile its eBPF.

PKG_CHECK_MODULES([NET], [libbpf >= 1.0 libmnl], [have_net=$have_seccomp], [have_net=no])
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

# egressctl needs the shared C library for getaddrinfo. Each other one adds to its start-up time.
EGRESSCTL_LIBS="$INIH_LIBS $NET_LIBS $SECCOMP_LIBS"
AS_IF([test "$have_net" = yes && test "$enable_static_wrappers" != no], [
    cordon_saved=$LIBS
    LIBS="-Wl,-Bstatic $($PKG_CONFIG --static --libs inih libbpf libseccomp) -Wl,-Bdynamic $($PKG_CONFIG --libs libmnl)"
    AC_MSG_CHECKING([whether libbpf links statically])
    AC_LINK_IFELSE([AC_LANG_CALL([], [bpf_object__load])],
                   [EGRESSCTL_LIBS=$LIBS; AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
    LIBS=$cordon_saved
])
AC_SUBST([EGRESSCTL_LIBS])

# For <asm/types.h>, which clang does not look for when its target is eBPF.
AC_SUBST([BPF_INCLUDES], ["-idirafter /usr/include/$($CC -print-multiarch 2>/dev/null)"])

CORDON_PROGRAM([egressctl], [test "$have_net" = yes && test -n "$BPF_CLANG" && test -n "$BPFTOOL"],
               [libbpf, libmnl, libseccomp, clang and bpftool])
