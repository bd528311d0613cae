#include "confine/filter.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/socket.h>

#include "base/text.h"
#include "confine/bpf.h"

#define ALLOW SECCOMP_RET_ALLOW
#define ERRNO(code) (SECCOMP_RET_ERRNO | (uint32_t)(code))
/* In the table: whatever on_violation says. */
#define VIOLATION SECCOMP_RET_TRAP

/* The kernel reads these arguments as 32 bits, so the high half must not count. */
#define MASKED(argument, mask, value)   \
    {                                   \
        2 * (argument), (mask), (value) \
    }
#define IS(argument, value) MASKED(argument, UINT32_MAX, value)
#define HAS(argument, flags) MASKED(argument, flags, flags)
#define LACKS(argument, flags) MASKED(argument, flags, 0)
#define TYPE(type) MASKED(1, 0xf, type)
/* AF_INET is 2 and AF_INET6 is 10. */
#define IP MASKED(0, ~8U, AF_INET)

enum {
    NEW_NAMESPACES = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER |
                     CLONE_NEWPID | CLONE_NEWNET,
    PROTOCOL_MPTCP = 262,
    PROTOCOL_NETLINK_ROUTE = 0,
    /* Conditions beside the SOCKETS_ bits. */
    ALWAYS = 0,
    IF_NO_TRUNCATE = 1 << 16,
    IF_NO_IPC = 1 << 17,
    IF_ONLY_OBSERVES = 1 << 18,
};

/*
 * Programs probe for some things and do without them. Those get the errno that they expect, and
 * are never a violation.
 */
static const struct {
    const char *call;
    unsigned condition;
    uint32_t action;
    struct test tests[3];
} limits[] = {
    {"ioctl", ALWAYS, VIOLATION, {IS(1, TIOCSTI)}},
    {"ioctl", ALWAYS, VIOLATION, {IS(1, TIOCLINUX)}},
    {"ioctl", ALWAYS, VIOLATION, {IS(1, TIOCSETD)}},
    {"clone", ALWAYS, ALLOW, {LACKS(0, NEW_NAMESPACES)}},
    {"clone", ALWAYS, VIOLATION},
    {"unshare", ALWAYS, ALLOW, {LACKS(0, ~(uint32_t)(CLONE_FS | CLONE_FILES | CLONE_SYSVSEM))}},
    {"unshare", ALWAYS, VIOLATION},
    {"personality", ALWAYS, ALLOW, {IS(0, UINT32_MAX)}},
    {"personality",
     ALWAYS,
     ALLOW,
     {LACKS(0, ~(uint32_t)(PER_LINUX32 | UNAME26 | ADDR_NO_RANDOMIZE))}},
    {"personality", ALWAYS, VIOLATION},

    {"socket", SOCKETS_UNIX, ALLOW, {IS(0, AF_UNIX)}},
    {"socket", SOCKETS_ROUTE, ALLOW, {IS(0, AF_NETLINK), IS(2, PROTOCOL_NETLINK_ROUTE)}},
    {"socket", SOCKETS_TCP, ALLOW, {IP, TYPE(SOCK_STREAM), IS(2, 0)}},
    {"socket", SOCKETS_TCP, ALLOW, {IP, TYPE(SOCK_STREAM), IS(2, IPPROTO_TCP)}},
    {"socket", SOCKETS_UDP, ALLOW, {IP, TYPE(SOCK_DGRAM), IS(2, 0)}},
    {"socket", SOCKETS_UDP, ALLOW, {IP, TYPE(SOCK_DGRAM), IS(2, IPPROTO_UDP)}},
    {"socket", ALWAYS, ERRNO(EACCES), {IS(0, AF_UNIX)}},
    {"socket", ALWAYS, ERRNO(EAFNOSUPPORT), {IS(0, AF_NETLINK)}},
    {"socket", ALWAYS, ERRNO(EPROTONOSUPPORT), {IP, IS(2, PROTOCOL_MPTCP)}},
    {"socket", ALWAYS, VIOLATION},
    /* One end of a datagram pair can still send to any address. */
    {"socketpair", SOCKETS_UNIX, ALLOW, {IS(0, AF_UNIX)}},
    {"socketpair", ALWAYS, ALLOW, {IS(0, AF_UNIX), TYPE(SOCK_STREAM)}},
    {"socketpair", ALWAYS, ALLOW, {IS(0, AF_UNIX), TYPE(SOCK_SEQPACKET)}},
    {"socketpair", ALWAYS, VIOLATION},
    {"listen", SOCKETS_LISTEN, ALLOW},
    {"listen", ALWAYS, VIOLATION},
    /* TCP Fast Open connects without connect(2), where Landlock may not look. */
    {"sendto", ALWAYS, ERRNO(EOPNOTSUPP), {HAS(3, MSG_FASTOPEN)}},
    {"sendmsg", ALWAYS, ERRNO(EOPNOTSUPP), {HAS(2, MSG_FASTOPEN)}},
    {"sendmmsg", ALWAYS, ERRNO(EOPNOTSUPP), {HAS(3, MSG_FASTOPEN)}},

    /* A limit on CPU time kills, and Landlock does not judge who may set one. */
    {"prlimit64", IF_NO_IPC, ALLOW, {IS(0, 0)}},
    {"prlimit64", IF_NO_IPC, ALLOW, {IS(2, 0), {2 * 2 + 1, UINT32_MAX, 0}}},
    {"prlimit64", IF_NO_IPC, VIOLATION},

    {"open", IF_ONLY_OBSERVES, ALLOW, {LACKS(1, O_ACCMODE | O_CREAT | O_TRUNC)}},
    {"open", IF_ONLY_OBSERVES, ERRNO(EACCES)},
    {"openat", IF_ONLY_OBSERVES, ALLOW, {LACKS(2, O_ACCMODE | O_CREAT | O_TRUNC)}},
    {"openat", IF_ONLY_OBSERVES, ERRNO(EACCES)},
    {"ptrace", IF_ONLY_OBSERVES, VIOLATION, {IS(0, PTRACE_ATTACH)}},
    {"ptrace", IF_ONLY_OBSERVES, VIOLATION, {IS(0, PTRACE_SEIZE)}},

    {"truncate", IF_NO_TRUNCATE, ERRNO(EACCES)},
    {"openat2", IF_NO_TRUNCATE, ERRNO(ENOSYS)},
    {"open", IF_NO_TRUNCATE, ERRNO(EACCES), {MASKED(1, O_ACCMODE | O_TRUNC, O_TRUNC)}},
    {"open", IF_NO_TRUNCATE, ERRNO(EACCES), {HAS(1, O_ACCMODE | O_TRUNC)}},
    {"openat", IF_NO_TRUNCATE, ERRNO(EACCES), {MASKED(2, O_ACCMODE | O_TRUNC, O_TRUNC)}},
    {"openat", IF_NO_TRUNCATE, ERRNO(EACCES), {HAS(2, O_ACCMODE | O_TRUNC)}},
};

static uint32_t arch_of(const struct filter_options *options)
{
    return options->arch ? options->arch : seccomp_arch_native();
}

int filter_options_set(struct filter_options *options, const char *name, bool allow,
                       struct error *error)
{
    const uint32_t arch = arch_of(options);
    bool *marks = allow ? options->allowed : options->denied;
    const struct call *group = *name == '@' ? call_find(name) : NULL;
    int number = group ? CALL_NOT_ON_ARCH : call_number(arch, name);
    if (number == CALL_UNKNOWN) {
        call_explain_unknown(name, error);
        return -1;
    }
    if (number >= 0)
        marks[number] = true;
    for (const struct call *call = group; call != NULL && call_is_member(++call);) {
        if ((number = call_number_on(arch, call)) >= 0)
            marks[number] = true;
    }
    /* These make threads and processes too, so denying the group must leave them. */
    static const char *const makers[] = {"clone", "clone3", "unshare"};
    for (size_t i = 0; allow && str_equal(name, "@namespaces") && i < COUNT_OF(makers); i++)
        marks[call_number(arch, makers[i])] = true;
    return 0;
}

static void set_actions(const struct filter_options *options, uint32_t violation,
                        struct filter *filter)
{
    for (int number = 0; number < CALL_LIMIT; number++)
        filter->actions[number] = filter->beyond;
    bool allowed = false;
    for (const struct call *call = call_table; *call->name && options->base == BASE_DEFAULT;
         call++) {
        int number = call_is_member(call) ? call_number_on(filter->arch, call) : CALL_UNKNOWN;
        if (number >= 0)
            filter->actions[number] = allowed ? ALLOW : violation;
        else if (!call_is_member(call))
            allowed = call->allowed && !(options->no_ipc && str_equal(call->name, "@ipc"));
    }
    for (int number = 0; number < CALL_LIMIT; number++) {
        if (options->allowed[number] || options->denied[number])
            filter->actions[number] = options->denied[number] ? violation : ALLOW;
    }
}

static void add_limits(const struct filter_options *options, uint32_t violation,
                       struct filter *filter)
{
    _Static_assert(COUNT_OF(limits) + 2 <= COUNT_OF(filter->checks), "and the exec key, and mmap");
    const unsigned conditions = options->sockets | (options->no_truncate ? IF_NO_TRUNCATE : 0) |
                                (options->no_ipc ? IF_NO_IPC : 0) |
                                (options->only_observes ? IF_ONLY_OBSERVES : 0);
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        int call = call_number(filter->arch, limits[i].call);
        if (call < 0 || (limits[i].condition & ~conditions) != 0 ||
            filter->actions[call] != ALLOW ||
            (options->allowed[call] && options->base == BASE_DEFAULT))
            continue;
        const struct test *tests = limits[i].tests;
        filter->checks[filter->check_count++] =
            (struct check){call,
                           limits[i].action == VIOLATION ? violation : limits[i].action,
                           {tests[0], tests[1], tests[2]}};
    }
}

static void feign_root(struct filter *filter)
{
    static const char *const calls[] = {"chown",    "fchown",    "lchown",    "fchownat", "setgid",
                                        "setregid", "setresgid", "setgroups", "capset"};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        const int call = call_number(filter->arch, calls[i]);
        if (call >= 0 && filter->actions[call] == ALLOW)
            filter->actions[call] = ERRNO(0);
    }
}

static void limit_exec(const uint64_t key[2], uint32_t violation, struct filter *filter)
{
    struct check check = {call_number(filter->arch, "execve"), ALLOW};
    for (unsigned i = 0; i < COUNT_OF(check.tests); i++)
        check.tests[i] = (struct test){6 + i, UINT32_MAX, (uint32_t)(key[i / 2] >> i % 2 * 32)};
    if (filter->actions[check.call] == ALLOW)
        filter->checks[filter->check_count++] = check;
    filter->actions[check.call] = violation;
    filter->actions[call_number(filter->arch, "execveat")] = violation;
}

void filter_build(const struct filter_options *options, struct filter *filter)
{
    static const uint32_t violations[] = {
        [VIOLATION_ERRNO] = ERRNO(EPERM),
        [VIOLATION_KILL] = SECCOMP_RET_KILL_PROCESS,
        [VIOLATION_LOG] = SECCOMP_RET_LOG,
    };
    const uint32_t violation = violations[options->on_violation];
    *filter = (struct filter){
        .arch = arch_of(options),
        .foreign = options->on_violation == VIOLATION_KILL ? violation : ERRNO(ENOSYS),
        .beyond = options->base == BASE_EVERYTHING ? ALLOW : ERRNO(ENOSYS),
    };
    set_actions(options, violation, filter);
    if (options->base != BASE_EVERYTHING)
        add_limits(options, violation, filter);
    if (options->feigns_root)
        feign_root(filter);
    if (options->no_exec)
        limit_exec(options->exec_key, violation, filter);
}

static bool holds(const struct check *check, const struct seccomp_data *call)
{
    for (size_t i = 0; i < COUNT_OF(check->tests) && check->tests[i].mask != 0; i++) {
        const struct test *test = &check->tests[i];
        if ((call->args[test->word / 2] >> test->word % 2 * 32 & test->mask) != test->value)
            return false;
    }
    return true;
}

uint32_t filter_decide(const struct filter *filter, const struct seccomp_data *call)
{
    if (call->arch != filter->arch || (uint32_t)call->nr >= X32_CALL)
        return filter->foreign;
    for (size_t i = 0; i < filter->check_count; i++) {
        if (filter->checks[i].call == call->nr && holds(&filter->checks[i], call))
            return filter->checks[i].action;
    }
    return call->nr < CALL_LIMIT ? filter->actions[call->nr] : filter->beyond;
}

int filter_apply(const struct filter_options *options, struct error *error)
{
    struct filter filter;
    bpf_code code = {0};
    filter_build(options, &filter);
    bpf_compile(&filter, &code);
    int result = bpf_load(&code, 0, error);
    free(code.items);
    return result;
}
