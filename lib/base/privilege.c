#include "base/privilege.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

int privilege_forbid_gain(struct error *error)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0)
        return fail_errno(error, "cannot set no_new_privs");
    return 0;
}

int privilege_keep_only(uint32_t kept, struct error *error)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &header, held) < 0)
        return fail_errno(error, "cannot read capabilities");

    /* Without CAP_SETPCAP the bounding set must stay; no_new_privs makes it harmless. */
    for (long bit = 0; held[0].effective & CAP_TO_MASK(CAP_SETPCAP); bit++) {
        if ((bit < 32 && kept & CAP_TO_MASK(bit)) || prctl(PR_CAPBSET_DROP, bit, 0L, 0L, 0L) == 0)
            continue;
        if (errno == EINVAL && bit > CAP_LAST_CAP)
            break;
        return fail_errno(error, "cannot empty the capability bounding set");
    }
    /* The ambient set follows the permitted one. */
    const struct __user_cap_data_struct left[_LINUX_CAPABILITY_U32S_3] = {
        {.effective = held[0].effective & kept, .permitted = held[0].effective & kept}};
    if (syscall(SYS_capset, &header, left) < 0)
        return fail_errno(error, "cannot drop capabilities");
    return privilege_forbid_gain(error);
}

int privilege_drop(struct error *error)
{
    return privilege_keep_only(0, error);
}

int descriptors_close(const int *keep, size_t count, struct error *error)
{
    for (unsigned first = STDERR_FILENO + 1, kept = 0; kept != ~0U; first = kept + 1) {
        kept = ~0U;
        for (size_t i = 0; i < count; i++) {
            if ((unsigned)keep[i] >= first && (unsigned)keep[i] < kept)
                kept = (unsigned)keep[i];
        }
        if (kept > first && close_range(first, kept - 1, 0) < 0)
            return fail_errno(error, "cannot close descriptors");
    }
    return 0;
}

int descriptors_seal(const int *keep, size_t count, struct error *error)
{
    if (close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
        return fail_errno(error, "cannot close descriptors");
    for (size_t i = 0; i < count; i++) {
        if (fcntl(keep[i], F_SETFD, 0) < 0)
            return fail_errno(error, "cannot keep descriptor %d", keep[i]);
    }
    return 0;
}

uint64_t descriptors_raise_limit(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    getrlimit(RLIMIT_NOFILE, &files);
    return files.rlim_cur;
}
