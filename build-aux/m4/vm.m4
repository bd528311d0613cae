# The microVM tier.

AM_CONDITIONAL([HOST_AARCH64], [test "$host_cpu" = aarch64])

AC_CHECK_HEADER([xxhash.h])
CORDON_NEED([xxhash], [xxHash], [test "$ac_cv_header_xxhash_h" = yes])

# fcinit is alone in its initramfs, so it is static whatever the wrappers are.
CORDON_TRY_FLAGS([INIT_LDFLAGS], [-static])
AC_SUBST([INIT_LDFLAGS])
CORDON_NEED([static_libc], [a static C library], [test -n "$INIT_LDFLAGS"])

CORDON_PROGRAM([fcboot], [ext2fs seccomp xxhash static_libc])
CORDON_PROGRAM([fcsnap], [], [fcboot])

# Some distributions have no static libext2fs.
FCBOOT_LDFLAGS=-pie
AS_IF([test "$build_fcboot" = yes && test "$STATIC_LDFLAGS" != -pie], [
    cordon_saved=$LIBS
    LIBS="$EXT2FS_LIBS $SECCOMP_LIBS $LIBS"
    CORDON_TRY_FLAGS([cordon_static_ext2fs], [$STATIC_LDFLAGS])
    LIBS=$cordon_saved
    FCBOOT_LDFLAGS=${cordon_static_ext2fs:--pie}
])
AC_SUBST([FCBOOT_LDFLAGS])
