# The process tier: llwrap, scwrap, nswrap and the cordon launcher.

PKG_CHECK_MODULES([SECCOMP], [libseccomp >= 2.5], [have_seccomp=yes], [have_seccomp=no])
PKG_CHECK_MODULES([JSON_C], [json-c >= 0.14], [have_json_c=yes], [have_json_c=no])
AM_CONDITIONAL([HAVE_SECCOMP], [test "$have_seccomp" = yes])

CORDON_PROGRAM([llwrap], [true])
CORDON_PROGRAM([scwrap], [test "$have_seccomp$have_json_c" = yesyes], [libseccomp and json-c])
CORDON_PROGRAM([nswrap], [true])
CORDON_PROGRAM([cordon], [true])
