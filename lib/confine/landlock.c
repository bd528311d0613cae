#include "confine/landlock.h"

#include <sys/syscall.h>
#include <unistd.h>

enum {
    QUERY_VERSION = 1 << 0
};

static const struct {
    const char *release;
    struct rights adds;
} history[ABI_NEWEST + 1] = {
    [ABI_FILES] = {"5.13", {.files = FS_REFER - 1}},
    [ABI_REFER] = {"5.19", {.files = FS_REFER}},
    [ABI_TRUNCATE] = {"6.2", {.files = FS_TRUNCATE}},
    [ABI_TCP] = {"6.7", {.network = NET_BIND_TCP | NET_CONNECT_TCP}},
    [ABI_IOCTL] = {"6.10", {.files = FS_IOCTL_DEV}},
    [ABI_SCOPES] = {"6.12", {.scopes = SCOPE_ABSTRACT_UNIX | SCOPE_SIGNAL}},
    [ABI_AUDIT] = {"6.15"},
    [ABI_THREADS] = {"7.0"},
    [ABI_UNIX] = {"7.1", {.files = FS_RESOLVE_UNIX}},
    [ABI_UDP] = {"7.2", {.network = NET_BIND_UDP | NET_CONNECT_UDP}},
    /* A flag for no_new_privs, which prctl sets on every kernel. */
    [ABI_NEWEST] = {"7.3"},
};

int landlock_abi(void)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0L, QUERY_VERSION);
    return abi < 0 ? 0 : (int)abi;
}

struct rights landlock_rights(int abi)
{
    struct rights rights = {0};
    for (int i = 1; i <= abi && i <= ABI_NEWEST; i++) {
        rights.files |= history[i].adds.files;
        rights.network |= history[i].adds.network;
        rights.scopes |= history[i].adds.scopes;
    }
    return rights;
}

const char *landlock_linux(int abi)
{
    return history[abi].release;
}
