#include "confine/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/privilege.h"
#include "confine/ruleset.h"

static const char basic_calls[] =
    "read write writev lseek close sigaltstack "
    "brk mmap munmap mremap mprotect madvise futex getrandom sysinfo "
    "getpid gettid getuid geteuid getgid getegid rt_sigaction rt_sigprocmask rt_sigreturn "
    "clock_gettime gettimeofday restart_syscall exit exit_group";

void confine_allow(struct confine_rules *rules, const char *path, unsigned access)
{
    if (path != NULL)
        vec_push(&rules->paths, (struct confine_path){str_copy(path), access});
}

void confine_allow_programs(struct confine_rules *rules)
{
    static const char *const places[] = {"/usr", "/bin", "/lib", "/lib64", "/nix/store"};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        confine_allow(rules, places[i], ACCESS_READ | ACCESS_EXECUTE);
    confine_allow(rules, "/etc/ld.so.cache", ACCESS_READ);
    confine_allow(rules, "/dev/null", ACCESS_READ | ACCESS_WRITE);
}

void confine_rules_free(struct confine_rules *rules)
{
    vec_each (item, &rules->paths)
        free(item->path);
    free(rules->paths.items);
    *rules = (struct confine_rules){0};
}

void confine_erase_environment(void)
{
    for (char **entry = environ; entry != NULL && *entry != NULL; entry++)
        explicit_bzero(*entry, strlen(*entry));
    clearenv();
}

static int allow_path(struct ruleset *ruleset, const struct confine_path *item, struct error *error)
{
    AUTO_CLOSE int fd = open(item->path, O_PATH | O_CLOEXEC);
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES || errno == ELOOP))
        return 0;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(error, "cannot open %s", item->path);
    const struct grant grant = {.path = item->path, .type = status.st_mode, .access = item->access};
    /* EBADFD is for a path such as /dev/stdin that leads to a pipe, which Landlock never judges. */
    return ruleset_allow_grant(ruleset, &grant, fd, error) < 0 && error->code != EBADFD ? -1 : 0;
}

/* Gives the ABI that is now enforced, or 0 for none. */
static int limit_files(const struct confine_rules *rules, struct best_effort *effort,
                       struct error *error)
{
    if (rules->filter_only || (rules->moves_files && landlock_abi() == ABI_FILES))
        return 0;
    struct ruleset ruleset;
    const bool has_network = rules->sockets & (SOCKETS_TCP | SOCKETS_UDP);
    const struct rights left = {.network = has_network ? UINT64_MAX : 0,
                                .scopes = rules->signals_children ? SCOPE_SIGNAL : 0};
    if (ruleset_create(&ruleset, left, error) < 0)
        return best_effort_excuse(effort, "landlock", error);
    vec_each (item, &rules->paths) {
        if (allow_path(&ruleset, item, error) < 0) {
            cleanup_close(&ruleset.fd);
            return -1;
        }
    }
    if (ruleset_enforce(&ruleset, error) < 0)
        return best_effort_excuse(effort, "landlock", error);
    return ruleset.abi;
}

static int limit_calls(const struct confine_rules *rules, int abi, struct best_effort *effort,
                       struct error *error)
{
    struct filter_options options = {
        .base = BASE_NOTHING,
        .sockets = abi >= ABI_UNIX ? rules->sockets : rules->sockets & ~(unsigned)SOCKETS_UNIX,
        .no_ipc = true,
        .only_observes = rules->filter_only,
    };
    AUTO_STRLIST struct strlist names = {0};
    strlist_add_split(&names, basic_calls, ' ');
    strlist_add_split(&names, rules->calls, ' ');
    vec_each (name, &names) {
        if (filter_options_set(&options, *name, true, error) < 0)
            return -1;
    }
    /*
     * Where Landlock does not judge truncating, the filter refuses it by name, and openat2 with it,
     * whose flags it cannot read. A process that asks for openat2 by name cannot do without.
     */
    options.no_truncate = abi < ABI_TRUNCATE && !strlist_has(&names, "openat2");
    if (abi < ABI_TRUNCATE && filter_options_set(&options, "truncate", false, error) < 0)
        return -1;
    return filter_apply(&options, error) < 0 ? best_effort_excuse(effort, "seccomp", error) : 0;
}

int confine(const struct confine_rules *rules, struct best_effort *effort, struct error *error)
{
    const uint32_t capabilities = CAP_TO_MASK(CAP_CHOWN) | CAP_TO_MASK(CAP_DAC_OVERRIDE) |
                                  CAP_TO_MASK(CAP_FOWNER) | CAP_TO_MASK(CAP_FSETID) |
                                  (rules->reads_trusted ? CAP_TO_MASK(CAP_SYS_ADMIN) : 0);
    if (privilege_keep_only(rules->overrides_modes ? capabilities : 0, error) < 0)
        return -1;
    const int abi = limit_files(rules, effort, error);
    return abi < 0 ? -1 : limit_calls(rules, abi, effort, error);
}
