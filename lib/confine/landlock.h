/* Landlock's interface up to ABI 11, whatever the installed headers know. See landlock(7). */
#pragma once

#include <stdint.h>

enum {
    FS_EXECUTE = 1 << 0,
    FS_WRITE_FILE = 1 << 1,
    FS_READ_FILE = 1 << 2,
    FS_READ_DIR = 1 << 3,
    FS_REMOVE_DIR = 1 << 4,
    FS_REMOVE_FILE = 1 << 5,
    FS_MAKE_CHAR = 1 << 6,
    FS_MAKE_DIR = 1 << 7,
    FS_MAKE_REG = 1 << 8,
    FS_MAKE_SOCK = 1 << 9,
    FS_MAKE_FIFO = 1 << 10,
    FS_MAKE_BLOCK = 1 << 11,
    FS_MAKE_SYM = 1 << 12,
    FS_REFER = 1 << 13,
    FS_TRUNCATE = 1 << 14,
    FS_IOCTL_DEV = 1 << 15,
    FS_RESOLVE_UNIX = 1 << 16,
};

enum {
    NET_BIND_TCP = 1 << 0,
    NET_CONNECT_TCP = 1 << 1,
    NET_BIND_UDP = 1 << 2,
    NET_CONNECT_UDP = 1 << 3,
};

enum {
    SCOPE_ABSTRACT_UNIX = 1 << 0,
    SCOPE_SIGNAL = 1 << 1,
};

/* The ABI that brought each thing. */
enum {
    ABI_FILES = 1,
    ABI_REFER = 2,
    ABI_TRUNCATE = 3,
    ABI_TCP = 4,
    ABI_IOCTL = 5,
    ABI_SCOPES = 6,
    ABI_AUDIT = 7,
    ABI_THREADS = 8,
    ABI_UNIX = 9,
    ABI_UDP = 10,
    ABI_NEWEST = 11,
};

struct rights {
    uint64_t files;
    uint64_t network;
    uint64_t scopes;
};

/* The running kernel's ABI, or 0 with errno set. */
int landlock_abi(void);
/* Everything that an ABI can restrict. */
struct rights landlock_rights(int abi);
/* The first Linux with an ABI from 1 to ABI_NEWEST. */
const char *landlock_linux(int abi);
