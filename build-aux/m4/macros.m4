# CORDON_PROGRAM(NAME, [NEEDS], [PARENT])
# Adds --enable-NAME, decides whether NAME is built, and says so in the summary, in the automake
# conditional BUILD_NAME and in the shell variable build_NAME. NEEDS are words that CORDON_NEED has
# defined. PARENT is a program without which this one has no use.
AC_DEFUN([CORDON_PROGRAM], [
    AC_ARG_ENABLE([$1], [AS_HELP_STRING([--enable-$1], [require $1; --disable-$1 drops it])])
    cordon_wish=$AS_TR_SH([enable_$1]) cordon_option=--disable-$1 cordon_lacks=
    m4_foreach_w([cordon_need], [$2], [
        test "$have_[]cordon_need" = yes || cordon_lacks="$cordon_lacks, $about_[]cordon_need"])
    m4_ifval([$3], [AS_IF([test "$AS_TR_SH([build_$3])" != yes], [
        cordon_lacks=", $3"
        : "${cordon_wish:=auto}"
    ])])
    AS_IF([test -z "$cordon_wish"],
          [cordon_wish=${enable_all_programs:-auto} cordon_option=--disable-all-programs])
    cordon_lacks=${cordon_lacks@%:@, } AS_TR_SH([build_$1])=no
    AS_CASE([$cordon_wish:$cordon_lacks],
            [no:*], [cordon_verdict="no, by $cordon_option"],
            [yes:|auto:], [cordon_verdict=yes AS_TR_SH([build_$1])=yes],
            [auto:*], [cordon_verdict="no, it needs $cordon_lacks"
                       AS_IF([test "$silent" = yes],
                             [AS_ECHO(["configure: leaving out $1, which needs $cordon_lacks"]) >&2])],
            [yes:*], [cordon_unmet="$cordon_unmet
  $1 needs $cordon_lacks; or give --disable-$1"],
            [AC_MSG_ERROR([the choice for $1 is yes, no or auto, not '$cordon_wish'])])
    AM_CONDITIONAL(AS_TR_CPP([BUILD_$1]), [test "$AS_TR_SH([build_$1])" = yes])
    PROGRAM_OPTIONS="$PROGRAM_OPTIONS --enable-$1=$AS_TR_SH([build_$1])"
    CORDON_SUMMARY([$1], [$cordon_verdict])
])

# CORDON_NEED(WORD, DESCRIPTION, TEST)
# Sets have_WORD to yes or no by the shell command TEST.
AC_DEFUN([CORDON_NEED], [
    about_$1="$2"
    AS_IF([$3], [have_$1=yes], [have_$1=no])
])

# CORDON_LIBRARY(WORD, DESCRIPTION, MODULES)
# The same for pkg-config's MODULES. It also sets WORD_CFLAGS and WORD_LIBS, in capitals.
AC_DEFUN([CORDON_LIBRARY], [
    about_$1="$2"
    PKG_CHECK_MODULES(m4_toupper([$1]), [$3], [have_$1=yes], [have_$1=no])
])

# CORDON_SUMMARY(SUBJECT, TEXT)
AC_DEFUN([CORDON_SUMMARY], [
    cordon_summary="$cordon_summary
$(printf '  %-16s %s' "$1" "$2")"
])

# CORDON_TRY_FLAGS(VARIABLE, FLAGS)
# Appends each of FLAGS with which a program builds without a warning.
AC_DEFUN([CORDON_TRY_FLAGS], [
    for cordon_flag in $2; do
        cordon_saved=$CFLAGS
        CFLAGS="$CFLAGS -Werror $cordon_flag"
        AC_MSG_CHECKING([whether $CC takes $cordon_flag])
        AC_LINK_IFELSE([AC_LANG_SOURCE([[#include <string.h>
                                         int main(void) { return 0; }]])],
                       [$1="$$1 $cordon_flag"; AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
        CFLAGS=$cordon_saved
    done
])
