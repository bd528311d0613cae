AC_PREREQ([2.69])
AC_INIT([cordon], [0.1.0])
AC_CONFIG_SRCDIR([lib/base/program.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-pax -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_CANONICAL_HOST

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_AWK
AC_PROG_LN_S
PKG_PROG_PKG_CONFIG

AS_CASE([$host], [x86_64-*linux*|aarch64-*linux*], [],
        [AC_MSG_ERROR([cordon runs on Linux, on x86-64 and aarch64])])

m4_include([build-aux/m4/macros.m4])
m4_include([build-aux/m4/flags.m4])

PKG_CHECK_MODULES([INIH], [inih], [],
                  [AC_MSG_ERROR([every program needs inih; ./bootstrap installs it])])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_ARG_VAR([SUITES], [what `make check' runs: unit, commands, lab or .bats files; all if empty])

m4_include([build-aux/m4/process.m4])
m4_include([build-aux/m4/cgroup.m4])
m4_include([build-aux/m4/image.m4])
m4_include([build-aux/m4/vm.m4])
m4_include([build-aux/m4/net.m4])
m4_include([build-aux/m4/wasi.m4])
m4_include([build-aux/m4/otel.m4])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AC_MSG_NOTICE([cordon $PACKAGE_VERSION will be built with:$cordon_summary])
