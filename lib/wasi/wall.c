#include "wasi/wall.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>
#include <seccomp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/privilege.h"
#include "confine/bpf.h"
#include "confine/ruleset.h"

static const char running_calls[] =
    "read readv pread64 preadv write writev pwrite64 pwritev pwritev2 lseek close dup "
    "brk mmap mprotect mremap munmap madvise membarrier futex set_robust_list rseq "
    "rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall exit exit_group "
    "getpid gettid getuid geteuid getgid getegid getrandom sched_getaffinity sched_yield "
    "clock_getres clock_gettime clock_nanosleep nanosleep timerfd_create timerfd_settime "
    "poll ppoll epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2";
static const char reading_calls[] =
    "open openat openat2 fchdir getdents64 readlinkat fadvise64 fstat fstatfs newfstatat statx "
    "fsync fdatasync "
    /* For "..", where Wasmtime has no openat2 and walks paths itself. */
    "faccessat faccessat2";
/* Landlock does not judge utimensat, so it is good that most guests get none of these. */
static const char writing_calls[] =
    "mkdirat unlinkat renameat renameat2 linkat symlinkat ftruncate utimensat";

static void allow_calls(struct filter_options *options, const char *list)
{
    AUTO_STRLIST struct strlist names = {0};
    strlist_add_split(&names, list, ' ');
    vec_each (name, &names) {
        int number = call_number(options->arch, *name);
        if (number >= 0)
            options->allowed[number] = true;
    }
}

static void allow_if(struct filter *filter, int call, unsigned argument, uint32_t mask,
                     uint32_t value)
{
    filter->actions[call] = SECCOMP_RET_ERRNO | EPERM;
    filter->checks[filter->check_count++] =
        (struct check){call, SECCOMP_RET_ALLOW, {{2 * argument, mask, value}}};
}

static void build_filter(unsigned access, int landlock, struct filter *filter)
{
    struct filter_options options = {.arch = seccomp_arch_native(),
                                     .base = BASE_NOTHING,
                                     .no_truncate = landlock < ABI_TRUNCATE};
    allow_calls(&options, running_calls);
    allow_calls(&options, access & ACCESS_READ ? reading_calls : "");
    allow_calls(&options, access & ACCESS_WRITE ? writing_calls : "");
    filter_build(&options, filter);

    /* Threads only; the kernel gives no thread a user namespace, without which it has no other. */
    allow_if(filter, SYS_clone, 0, CLONE_THREAD, CLONE_THREAD);
    allow_if(filter, SYS_tgkill, 0, UINT32_MAX, (uint32_t)getpid());
    allow_if(filter, SYS_prctl, 0, UINT32_MAX, PR_SET_NAME);
    allow_if(filter, SYS_ioctl, 1, UINT32_MAX, TCGETS);
    static const uint32_t commands[] = {F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_DUPFD_CLOEXEC};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        allow_if(filter, SYS_fcntl, 1, UINT32_MAX, commands[i]);
    filter->actions[SYS_socket] = SECCOMP_RET_ERRNO | EACCES;
}

static int allow_path(struct ruleset *ruleset, const struct grant *grant, struct error *error)
{
    AUTO_CLOSE int fd = open_resolving(AT_FDCWD, grant->path, O_PATH, RESOLVE_NO_SYMLINKS);
    if (fd < 0)
        return fail_errno(error, "cannot grant %s", grant->path);
    return ruleset_allow_grant(ruleset, grant, fd, error);
}

static int allow_areas(struct ruleset *ruleset, const struct jail *jail, struct error *error)
{
    if (jail->entered &&
        allow_path(ruleset, &(struct grant){.path = "/", .type = S_IFDIR, .access = ACCESS_READ},
                   error) < 0)
        return -1;
    vec_each (area, &jail->layout->areas) {
        struct grant grant = {.path = jail->entered ? area->place : area->source,
                              .type = area->type,
                              .access = area->writable ? ACCESS_READ | ACCESS_WRITE : ACCESS_READ};
        if (area->guard == GUARD_NONE && allow_path(ruleset, &grant, error) < 0)
            return -1;
    }
    return 0;
}

int wall_raise(const struct jail *jail, struct best_effort *effort, struct error *error)
{
    struct ruleset ruleset;
    if (privilege_drop(error) < 0)
        return -1;
    if (ruleset_create(&ruleset, (struct rights){0}, error) == 0) {
        if (allow_areas(&ruleset, jail, error) < 0 || ruleset_enforce(&ruleset, error) < 0)
            return -1;
    } else if (!jail->entered && jail->layout->single_file != NULL) {
        return fail_prefix(error, "cannot keep the guest from the files beside %s",
                           jail->layout->single_file);
    } else if (ruleset.abi != 0 || best_effort_excuse(effort, "landlock", error) < 0) {
        return -1;
    }

    unsigned access = 0;
    vec_each (area, &jail->layout->areas)
        access |= area->writable ? ACCESS_READ | ACCESS_WRITE : ACCESS_READ;
    struct filter filter;
    bpf_code code = {0};
    build_filter(access, ruleset.abi, &filter);
    bpf_compile(&filter, &code);
    int result = bpf_load(&code, 0, error);
    free(code.items);
    return result < 0 ? best_effort_excuse(effort, "seccomp", error) : 0;
}

int wall_raise_for_compiler(int output, struct best_effort *effort, struct error *error)
{
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    if (descriptors_close(&output, 1, error) < 0)
        return -1;
    /* Whatever is missing here, the parent warns of when it raises its own wall. */
    strlist_add(&effort->warned, "landlock");
    strlist_add(&effort->warned, "seccomp");
    static const struct layout nothing;
    return wall_raise(&(struct jail){&nothing}, effort, error);
}

int wall_limit_memory(uint64_t bytes, struct error *error)
{
    /* Room for the runtime itself, and for one copy of all that the guest has. */
    const uint64_t runtime = 128 << 20;
    struct rlimit limit;
    if (bytes > (UINT64_MAX - runtime) / 2)
        return 0;
    if (getrlimit(RLIMIT_DATA, &limit) < 0)
        return fail_errno(error, "cannot limit memory");
    limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, 2 * bytes + runtime);
    return setrlimit(RLIMIT_DATA, &limit) < 0 ? fail_errno(error, "cannot limit memory") : 0;
}
