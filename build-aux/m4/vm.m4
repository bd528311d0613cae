# The microVM tier.

PKG_CHECK_MODULES([EXT2FS], [ext2fs >= 1.46 com_err], [have_vm=yes], [have_vm=no])
AC_CHECK_HEADER([xxhash.h], [], [have_vm=no])

# fcinit is alone in its initramfs, so it is static whatever the wrappers are.
AS_IF([test "$have_vm" = yes && test "$host_cpu" = x86_64],
      [CORDON_TRY_FLAGS([INIT_LDFLAGS], [-static])])
AC_SUBST([INIT_LDFLAGS])
CORDON_PROGRAM([fcboot], [test -n "$INIT_LDFLAGS"], [x86-64, libext2fs, xxHash and a static C library])

# Some distributions have no static libext2fs.
FCBOOT_LDFLAGS=-pie
AS_IF([test -n "$INIT_LDFLAGS" && test "$STATIC_LDFLAGS" != -pie], [
    cordon_saved=$LIBS
    LIBS="$EXT2FS_LIBS $LIBS"
    CORDON_TRY_FLAGS([cordon_static_ext2fs], [$STATIC_LDFLAGS])
    LIBS=$cordon_saved
    FCBOOT_LDFLAGS=${cordon_static_ext2fs:--pie}
])
AC_SUBST([FCBOOT_LDFLAGS])
