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

AC_ARG_VAR([SUITES], [what `make check' runs: suites of tests/run or .bats files; quick if empty])

m4_include([build-aux/m4/libraries.m4])

AC_ARG_ENABLE([all-programs],
              [AS_HELP_STRING([--enable-all-programs],
                              [require each program that no other option names;
                               --disable-all-programs drops each])])

CORDON_PROGRAM([cordon])
CORDON_PROGRAM([llwrap])
CORDON_PROGRAM([scwrap], [seccomp json_c])
CORDON_PROGRAM([nswrap])
CORDON_PROGRAM([cgwrap])
CORDON_PROGRAM([holdwrap], [seccomp])
CORDON_PROGRAM([cordon-agent])
CORDON_PROGRAM([cordon-changes], [archive seccomp])
CORDON_PROGRAM([cordon-history], [nettle seccomp])
CORDON_PROGRAM([cordon-explain], [seccomp json_c])
CORDON_PROGRAM([cordon-trace], [seccomp json_c])
CORDON_PROGRAM([cordon-gc])
CORDON_PROGRAM([boxprobe])
CORDON_PROGRAM([otelwrap], [json_c seccomp])
CORDON_PROGRAM([otelwrap-send], [curl], [otelwrap])
CORDON_PROGRAM([rootfsmk], [archive ext2fs isal json_c nettle seccomp])
CORDON_PROGRAM([cordon-pull], [curl], [rootfsmk])
m4_include([build-aux/m4/vm.m4])
m4_include([build-aux/m4/net.m4])
m4_include([build-aux/m4/wasi.m4])

AS_IF([test -n "$cordon_unmet"], [AC_MSG_ERROR([cannot build what is required:$cordon_unmet])])
AC_SUBST([PROGRAM_OPTIONS])

# The folders of lib/ that either of two programs needs.
AM_CONDITIONAL([NEED_LAYER], [test "$build_rootfsmk$build_cordon_changes" != nono])
AM_CONDITIONAL([NEED_TRACE], [test "$build_cordon_explain$build_cordon_trace" != nono])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AC_MSG_NOTICE([cordon $PACKAGE_VERSION will be built with:$cordon_summary])
