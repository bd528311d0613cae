# Warnings, hardening, sanitizers and static linking.

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])])
AC_ARG_ENABLE([sanitizers],
              [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan, for tests])])
AC_ARG_ENABLE([static-wrappers],
              [AS_HELP_STRING([--disable-static-wrappers],
                              [link the wrappers dynamically, which makes them start slower])])

CORDON_CFLAGS="-std=c11 -fPIE -ffunction-sections -fdata-sections -fstack-protector-strong"
CORDON_CFLAGS="$CORDON_CFLAGS -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wvla -Wundef"
CORDON_CFLAGS="$CORDON_CFLAGS -Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers"
CORDON_LDFLAGS="-Wl,-z,relro,-z,now,-z,noexecstack,--gc-sections,--as-needed"
CORDON_TRY_FLAGS([CORDON_CFLAGS], [-fstack-clash-protection -fcf-protection -mbranch-protection=standard])
AS_IF([test "$enable_werror" = yes], [CORDON_CFLAGS="$CORDON_CFLAGS -Werror"])

AS_IF([test "$enable_sanitizers" = yes], [
    enable_static_wrappers=no
    SANITIZER_FLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"
], [
    CORDON_TRY_FLAGS([CORDON_CFLAGS], [-Wp,-U_FORTIFY_SOURCE,-D_FORTIFY_SOURCE=3])
])
AM_CONDITIONAL([SANITIZERS], [test "$enable_sanitizers" = yes])

AS_IF([test "$enable_static_wrappers" != no], [
    cordon_saved=$LIBS
    LIBS="$($PKG_CONFIG --libs inih) $LIBS"
    CORDON_TRY_FLAGS([STATIC_LDFLAGS], [-static-pie])
    LIBS=$cordon_saved
])
AS_IF([test -n "$STATIC_LDFLAGS"], [
    cordon_linking=static
    # Fewer mappings and page faults at each exec and fork.
    CORDON_TRY_FLAGS([STATIC_LDFLAGS], [-Wl,-z,noseparate-code])
    # An older static glibc would link with packed relocations, and then not apply them.
    # A linker that lacks them only warns, while it reads its options: so the order matters.
    AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include <features.h>
                                        _Static_assert(__GLIBC_PREREQ(2, 36), "");]])],
                      [CORDON_TRY_FLAGS([STATIC_LDFLAGS], [-Wl,--fatal-warnings,-z,pack-relative-relocs])])
], [
    STATIC_LDFLAGS=-pie
    cordon_linking="dynamic, which starts slower and needs a grant for the libraries"
])
CORDON_SUMMARY([linking], [$cordon_linking])

AC_SUBST([CORDON_CFLAGS])
AC_SUBST([CORDON_LDFLAGS])
AC_SUBST([SANITIZER_FLAGS])
AC_SUBST([STATIC_LDFLAGS])
