# wasiwrap. build-aux/packages/wasmtime.sh fetches the version named here.

AC_ARG_WITH([wasmtime],
            [AS_HELP_STRING([--with-wasmtime=DIR],
                            [the C API of Wasmtime 51, in DIR/include and DIR/lib])])

WASMTIME_DIR=
AS_CASE([$with_wasmtime],
        [no], [: "${enable_wasiwrap:=no}"],
        [""], [],
        [yes], [AC_MSG_ERROR([--with-wasmtime takes a directory])],
        [/*], [WASMTIME_DIR=$with_wasmtime],
        [WASMTIME_DIR=$PWD/$with_wasmtime])

# Neither make nor the compiler's flags can hold a directory with a space.
AS_CASE([$WASMTIME_DIR],
        [*" "*], [rm -f wasmtime && $LN_S "$WASMTIME_DIR" wasmtime && WASMTIME_DIR=wasmtime])

have_wasmtime=no
AS_IF([test -n "$WASMTIME_DIR" && test -f "$WASMTIME_DIR/lib/libwasmtime.so"], [
    AC_MSG_CHECKING([for Wasmtime 51 in $WASMTIME_DIR])
    cordon_saved=$CPPFLAGS cordon_saved_libs=$LIBS
    CPPFLAGS="$CPPFLAGS -isystem $WASMTIME_DIR/include"
    LIBS="$WASMTIME_DIR/lib/libwasmtime.so $LIBS"
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <wasmtime.h>
                                      #if WASMTIME_VERSION_MAJOR != 51
                                      #error the C API changes from one version to the next
                                      #endif]],
                                    [[return !wasmtime_component_linker_add_wasip2(0);]])],
                   [have_wasmtime=yes])
    CPPFLAGS=$cordon_saved LIBS=$cordon_saved_libs
    AC_MSG_RESULT([$have_wasmtime])
])
AS_IF([test "$have_wasmtime" = no && test "${with_wasmtime:-no}" != no],
      [AC_MSG_ERROR([there is no usable C API of Wasmtime 51 in '$WASMTIME_DIR'])])
AC_SUBST([WASMTIME_DIR])
AC_SUBST([WASMTIME_CFLAGS], ["${WASMTIME_DIR:+-isystem $WASMTIME_DIR/include}"])
CORDON_NEED([wasmtime], [Wasmtime 51 (--with-wasmtime=DIR)], [test "$have_wasmtime" = yes])

# Each shared library that is not loaded saves about 0.1 ms at every start.
WASI_SMALL_LIBS="$INIH_LIBS $SECCOMP_LIBS $NETTLE_LIBS"
AS_IF([test "$have_wasmtime" = yes && test "$cordon_linking" = static], [
    cordon_saved=$LIBS
    LIBS="-fPIE -pie -Wl,-Bstatic $WASI_SMALL_LIBS -Wl,-Bdynamic $LIBS"
    AC_LINK_IFELSE([AC_LANG_CALL([], [nettle_umac128_digest])],
                   [WASI_SMALL_LIBS="-Wl,-Bstatic $WASI_SMALL_LIBS -Wl,-Bdynamic"])
    LIBS=$cordon_saved
])
AC_SUBST([WASI_SMALL_LIBS])

AC_CHECK_FUNC([mount_setattr])
CORDON_NEED([mount_api], [glibc 2.36], [test "$ac_cv_func_mount_setattr" = yes])
CORDON_PROGRAM([wasiwrap], [wasmtime nettle seccomp mount_api])
