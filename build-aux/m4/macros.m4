# CORDON_PROGRAM(NAME, TEST, WHAT-IT-NEEDS)
# Sets the automake conditional BUILD_NAME by the shell command TEST, and adds a line to the summary.
AC_DEFUN([CORDON_PROGRAM], [
    AS_IF([$2], [cordon_verdict=yes], [cordon_verdict="no, it needs $3"])
    AM_CONDITIONAL(AS_TR_CPP([BUILD_$1]), [test "$cordon_verdict" = yes])
    CORDON_SUMMARY([$1], [$cordon_verdict])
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
