# rootfsmk and cordon-changes.

PKG_CHECK_MODULES([ARCHIVE], [libarchive >= 3.4], [have_archive=yes], [have_archive=no])
PKG_CHECK_MODULES([IMAGE], [ext2fs >= 1.46 com_err libisal json-c nettle],
                  [have_image=$have_archive], [have_image=no])
AM_CONDITIONAL([HAVE_ARCHIVE], [test "$have_archive" = yes])

CORDON_PROGRAM([rootfsmk], [test "$have_image" = yes],
               [libarchive, libext2fs, ISA-L, json-c and Nettle])
CORDON_PROGRAM([cordon-changes], [test "$have_archive" = yes], [libarchive])
