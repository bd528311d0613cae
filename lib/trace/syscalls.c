#include "trace/syscalls.h"

#include <errno.h>
#include <sys/socket.h>

#include "confine/landlock.h"

/* What runtimes try at start, and do without. */
static const char probes[] = "clone3,io_uring_setup,statmount,listmount,name_to_handle_at";

int syscalls_filter(const struct plan *plan, bool has_view, bool no_exec, struct filter *filter,
                    struct error *error)
{
    const struct surroundings around = {
        .with_llwrap = true,
        .after_llwrap = true,
        .abi = landlock_abi(),
        .in_view = has_view,
        .own_network =
            plan_has_egress(plan) || (has_view && plan_number(plan, KEY_LOOPBACK, false)),
        .uses_unix = plan_last(plan, KEY_UNIX) != NULL,
    };
    /* Any key but the zeroes that stand for unknown arguments. */
    struct filter_options options = {.no_exec = no_exec, .exec_key = {1, 1}};
    if (filter_read_policy(&options, plan, error) < 0)
        return -1;
    filter_fit(&options, &around);
    filter_build(&options, filter);
    return 0;
}

static const struct rule *find_rule(const struct plan *plan, enum key key, int number)
{
    plan_each (rule, plan, key) {
        struct filter_options marks = {0};
        struct error unknown;
        if (number < CALL_LIMIT &&
            filter_options_set(&marks, rule->value, key == KEY_SYSCALL_ALLOW, &unknown) == 0 &&
            (marks.allowed[number] || marks.denied[number]))
            return rule;
    }
    return NULL;
}

bool syscalls_depends_on_arguments(const struct filter *filter, int number)
{
    bool allows = false;
    bool refuses = false;
    for (size_t i = 0; i <= filter->check_count; i++) {
        const struct check *check = i < filter->check_count ? &filter->checks[i] : NULL;
        if (check != NULL && check->call != number)
            continue;
        const uint32_t action = check ? check->action : filter->actions[number];
        allows |= action == SECCOMP_RET_ALLOW;
        refuses |= action != SECCOMP_RET_ALLOW;
        if (check != NULL && check->tests[0].mask == 0)
            break;
    }
    return allows && refuses;
}

static bool opens_ordinary_socket(const struct filter *filter, const struct seccomp_data *call)
{
    struct filter networked;
    filter_build(
        &(struct filter_options){.arch = filter->arch, .sockets = SOCKETS_TCP | SOCKETS_UDP},
        &networked);
    return filter_decide(&networked, call) == SECCOMP_RET_ALLOW;
}

static struct ruling judge_refusal(const struct filter *filter, const struct seccomp_data *call,
                                   const char *name, uint32_t action)
{
    if (str_list_has("execve,execveat", ',', name))
        return ruling_deny("no-exec", "--no-exec lets the command run no other program", NULL);
    if (str_equal(name, "socket") && opens_ordinary_socket(filter, call)) {
        struct ruling ruling = ruling_deny("no-network", "the policy has no network", NULL);
        ruling_add_cure(&ruling, KEY_LOOPBACK, str_copy("yes"));
        return ruling;
    }
    const bool unlisted = action == (SECCOMP_RET_ERRNO | ENOSYS);
    const bool by_arguments = filter->actions[call->nr] == SECCOMP_RET_ALLOW;
    struct ruling ruling =
        by_arguments ? ruling_deny("arguments", "the filter refuses it with these arguments", NULL)
        : unlisted
            ? ruling_deny("not-listed", "the filter does not list it, and gives ENOSYS", NULL)
            : ruling_deny("refused", "the default filter refuses it", NULL);
    ruling_add_cure(&ruling, KEY_SYSCALL_ALLOW, str_copy(name));
    if (str_equal(name, "ptrace"))
        ruling.profile = "debug";
    if (by_arguments)
        ruling.caution = "lifts every check on its arguments";
    /* The errno that tells a program to fall back. */
    const uint32_t code = action & SECCOMP_RET_DATA;
    ruling.harmless = str_list_has(probes, ',', name) ||
                      (by_arguments && code != 0 && code != EPERM && code != EACCES);
    return ruling;
}

struct ruling syscalls_judge(const struct plan *plan, const struct filter *filter,
                             const struct seccomp_data *call)
{
    const uint32_t action = filter_decide(filter, call);
    const bool allowed = action == SECCOMP_RET_ALLOW;
    const struct rule *rule =
        find_rule(plan, allowed ? KEY_SYSCALL_ALLOW : KEY_SYSCALL_DENY, call->nr);
    if (allowed)
        return rule ? ruling_allow("rule", "by", rule)
                    : ruling_allow("default", "by the default filter", NULL);
    AUTO_FREE char *name = call->nr < CALL_LIMIT ? call_name(call->nr) : NULL;
    struct ruling ruling = rule   ? ruling_deny("rule", "by", rule)
                           : name ? judge_refusal(filter, call, name, action)
                                  : ruling_deny("not-listed", "the filter does not know it", NULL);
    if (action == SECCOMP_RET_LOG)
        ruling.verdict = "audit";
    return ruling;
}
