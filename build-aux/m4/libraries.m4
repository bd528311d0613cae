# The libraries that only some programs need.

CORDON_LIBRARY([archive], [libarchive 3.4], [libarchive >= 3.4])
CORDON_LIBRARY([bpf], [libbpf 1.0], [libbpf >= 1.0])
CORDON_LIBRARY([curl], [libcurl 7.66 with zlib], [libcurl >= 7.66 zlib])
CORDON_LIBRARY([expat], [Expat], [expat])
CORDON_LIBRARY([ext2fs], [libext2fs 1.46], [ext2fs >= 1.46 com_err])
CORDON_LIBRARY([isal], [ISA-L], [libisal])
CORDON_LIBRARY([json_c], [json-c 0.14], [json-c >= 0.14])
CORDON_LIBRARY([nettle], [Nettle], [nettle])
CORDON_LIBRARY([seccomp], [libseccomp 2.5], [libseccomp >= 2.5])
CORDON_LIBRARY([tls], [OpenSSL 3 with zlib], [openssl >= 3 zlib])
AM_CONDITIONAL([HAVE_SECCOMP], [test "$have_seccomp" = yes])
