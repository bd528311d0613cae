/* llwrap: run a command under Landlock, with a clean environment and no capabilities. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/chain.h"
#include "base/events.h"
#include "base/exec.h"
#include "base/privilege.h"
#include "base/program.h"
#include "base/units.h"
#include "landlock/ruleset.h"
#include "landlock/status.h"
#include "policy/caller.h"
#include "policy/environment.h"
#include "policy/guard.h"
#include "policy/invocation.h"
#include "policy/settings.h"

/* The port options have their NET_ bit as id. */
enum {
    OPTION_KEEP_FD = 16,
    OPTION_REQUIRE_ABI,
    OPTION_AUDIT,
    OPTION_STATUS
};

static const struct option_spec option_specs[] = {
    {NET_BIND_TCP, "bind-tcp", "PORT", "allow listening on a TCP port"},
    {NET_CONNECT_TCP, "connect-tcp", "PORT", "allow connecting to a TCP port"},
    {NET_BIND_UDP, "bind-udp", "PORT", "allow binding a UDP port"},
    {NET_CONNECT_UDP, "connect-udp", "PORT", "allow sending to a UDP port"},
    {OPTION_KEEP_FD, "keep-fd", "N", "leave a descriptor open"},
    {OPTION_REQUIRE_ABI, "require-abi", "N", "refuse on a kernel with an older Landlock"},
    {OPTION_AUDIT, "audit", NULL, "have the kernel's audit log what is denied"},
    {OPTION_STATUS, "status", NULL, "show what this kernel enforces, and exit"},
    {0},
};

struct port {
    uint64_t right;
    uint64_t number;
};

struct llwrap {
    struct invocation invocation;
    VEC(struct port) ports;
    descriptor_list keep;
    uint64_t required_abi;
    bool audit;
    bool status;
    /* The toolchain's program that comes next, if one does. */
    char *next;
    struct ruleset ruleset;
};

static int on_option(void *context, int id, const char *value, struct error *error)
{
    struct llwrap *self = context;
    uint64_t number;
    switch (id) {
    case OPTION_KEEP_FD:
        if (parse_number(value, 0, INT_MAX, &number, error) < 0)
            return -1;
        if (fcntl((int)number, F_GETFD) != 0)
            return fail(error, "descriptor %s is not open", value);
        vec_push(&self->keep, (int)number);
        return 0;
    case OPTION_REQUIRE_ABI:
        return parse_number(value, 1, INT_MAX, &self->required_abi, error);
    case OPTION_AUDIT:
        self->audit = true;
        return 0;
    case OPTION_STATUS:
        self->status = true;
        return 0;
    default:
        if (parse_number(value, 0, UINT16_MAX, &number, error) < 0)
            return -1;
        vec_push(&self->ports, (struct port){(uint64_t)id, number});
        return 0;
    }
}

static const struct usage usage = {
    "[OPTION]... [--] COMMAND [ARG]...",
    "Run a command that can reach only the paths, ports and variables named.",
    option_specs,
    on_option,
};

static int print_status(const struct llwrap *self)
{
    const int abi = landlock_abi();
    AUTO_TEXT struct text table = {0};
    landlock_describe(abi, &table);
    fputs(table.data, stdout);
    return finish_output(abi == 0 || (uint64_t)abi < self->required_abi ? EXIT_DENIED : 0);
}

static int need_abi(struct llwrap *self, int abi, const char *feature, const char *what,
                    struct error *error)
{
    if (self->ruleset.abi >= abi || self->ruleset.abi == 0)
        return 0;
    error_set(error, "cannot enforce %s: that needs Landlock ABI %d (Linux %s), and this is ABI %d",
              what, abi, landlock_linux(abi), self->ruleset.abi);
    return best_effort_excuse(&self->invocation.effort, feature, error);
}

static int create_ruleset(struct llwrap *self, struct error *error)
{
    struct ruleset *ruleset = &self->ruleset;
    bool leave_network = self->ports.count == 0 && policy_has_own_network(&self->invocation.policy);
    if (ruleset_create(ruleset, leave_network, error) < 0 &&
        (ruleset->abi > 0 || self->required_abi > 0 ||
         best_effort_excuse(&self->invocation.effort, "landlock", error) < 0))
        return -1;
    if ((uint64_t)ruleset->abi < self->required_abi)
        return fail(error, "this kernel has Landlock ABI %d, and --require-abi asks for %d",
                    ruleset->abi, (int)self->required_abi);
    ruleset->audit = self->audit;
    return self->audit ? need_abi(self, ABI_AUDIT, "audit", "--audit", error) : 0;
}

/* Refuses the rules that are for a program that is not in the chain. */
static int check_chain(struct llwrap *self, struct error *error)
{
    const struct policy *policy = &self->invocation.policy;
    const struct rule *guard = guards_first_unenforced(policy);
    if (guard != NULL) {
        error_set(error, "cannot enforce '%s' without nswrap; put nswrap first, with this policy",
                  key_specs[guard->key].name);
        rule_locate(guard, error);
        if (best_effort_excuse(&self->invocation.effort, "guard", error) < 0)
            return -1;
    }
    if (chain_has(CHAIN_NSWRAP))
        return 0;
    const struct rule *mode = policy_last(policy, KEY_MODE);
    if (mode != NULL && mode->number != MODE_DIRECT) {
        error_set(error,
                  "cannot work on a copy without nswrap; put nswrap first, with this policy");
        return fail_at(mode, error);
    }
    if (policy_last(policy, KEY_UNIX) == NULL)
        return 0;
    chain_announce(CHAIN_USES_UNIX);
    return need_abi(self, ABI_UNIX, "unix", "'unix' without nswrap", error);
}

static int allow_ports(struct llwrap *self, struct error *error)
{
    vec_each (port, &self->ports) {
        bool udp = port->right == NET_BIND_UDP || port->right == NET_CONNECT_UDP;
        if (need_abi(self, udp ? ABI_UDP : ABI_TCP, udp ? "udp" : "tcp",
                     udp ? "UDP ports" : "TCP ports", error) < 0 ||
            ruleset_allow_port(&self->ruleset, port->right, port->number, error) < 0)
            return -1;
        /* Sending binds a port of the kernel's choice. */
        if (port->right == NET_CONNECT_UDP &&
            ruleset_allow_port(&self->ruleset, NET_BIND_UDP, 0, error) < 0)
            return -1;
        const char *word = udp ? CHAIN_USES_UDP : CHAIN_BINDS_TCP;
        if (port->right != NET_CONNECT_TCP && !chain_has(word))
            chain_announce(word);
    }
    return 0;
}

/* What the chain and the tools need, though no rule names it. */
static int add_implied_grants(struct llwrap *self, struct grants *grants, struct error *error)
{
    struct policy *policy = &self->invocation.policy;
    if (self->next != NULL && grants_add_chain(grants, policy, self->next, error) < 0)
        return -1;
    if (chain_has(CHAIN_NSWRAP))
        return grants_add_view(grants, policy, grants_are_announced(policy), error);
    AUTO_STRLIST struct strlist harmless = {0};
    if (settings_copy(policy, &harmless, error) < 0)
        return -1;
    vec_each (path, &harmless) {
        if (grants_add(grants, *path, ACCESS_READ, error) < 0)
            return -1;
    }
    return 0;
}

/* Grants add up, so a narrower one below a writable one takes nothing away. */
static void warn_of_nesting(const struct grants *grants)
{
    vec_each (grant, &grants->list) {
        const struct rule *rule = grant->rule;
        if (rule == NULL || rule_is_built_in(rule) || (rule->key != KEY_RO && rule->key != KEY_ROX))
            continue;
        const struct grant *wider = grants_find(grants, grant->path, ACCESS_WRITE);
        if (wider == NULL || wider->rule == NULL || S_ISCHR(grant->type))
            continue;
        struct error warning;
        error_set(
            &warning,
            "%s stays writable, because grants add up and %s is; use protect to forbid changes",
            grant->path, wider->path);
        rule_locate(rule, &warning);
        report("warning: %s", warning.text);
    }
}

static int check_events(struct llwrap *self, const struct grants *grants, struct error *error)
{
    AUTO_STRLIST struct strlist files = {0};
    events_unprotected(&files);
    vec_each (file, &files) {
        if (grants_find(grants, *file, ACCESS_WRITE) == NULL)
            continue;
        error_set(
            error,
            "the command could rewrite the events in %s; put them outside the writable paths, "
            "or give --events to nswrap",
            *file);
        return best_effort_excuse(&self->invocation.effort, "events", error);
    }
    return 0;
}

static int allow_paths(struct llwrap *self, struct error *error)
{
    AUTO_GRANTS struct grants grants = {.visitor = ruleset_allow_grant, .context = &self->ruleset};
    if (add_implied_grants(self, &grants, error) < 0 ||
        grants_resolve(&grants, &self->invocation.policy, error) < 0)
        return -1;
    warn_of_nesting(&grants);

    caller_pipes(&self->invocation.policy, self->invocation.operands, &self->keep);
    for (size_t i = 0; i < 3 + self->keep.count; i++) {
        int fd = i < 3 ? (int)i : self->keep.items[i - 3];
        if (ruleset_allow_descriptor(&self->ruleset, fd, error) < 0)
            return -1;
    }
    return check_events(self, &grants, error);
}

static int clean_environment(struct llwrap *self, struct error *error)
{
    /* It becomes the environment, so it is never freed. */
    static struct strlist variables;
    static char *none[] = {NULL};
    struct policy *policy = &self->invocation.policy;
    if (environment_build(policy, false, &variables, error) < 0)
        return -1;
    chain_announce(CHAIN_LLWRAP);
    exec_remember_path();
    vec_each (name, &policy->consulted)
        chain_keep(*name);
    for (char **entry = environ; *entry != NULL; entry++) {
        if (str_after(*entry, CHAIN_PREFIX))
            strlist_add(&variables, *entry);
    }
    environ = variables.items ? variables.items : none;
    return 0;
}

static int confine(struct llwrap *self, struct error *error)
{
    self->next = chain_next(self->invocation.operands[0]);
    if (create_ruleset(self, error) < 0 || check_chain(self, error) < 0 ||
        allow_ports(self, error) < 0 || allow_paths(self, error) < 0 ||
        clean_environment(self, error) < 0 ||
        descriptors_seal(self->keep.items, self->keep.count, error) < 0 ||
        privilege_drop(error) < 0 ||
        (self->ruleset.abi > 0 && ruleset_enforce(&self->ruleset, error) < 0))
        return -1;
    struct event event = event_begin("confined");
    event_number(&event, "abi", self->ruleset.abi);
    event_end(&event);
    return 0;
}

int main(int argc, char **argv)
{
    static struct llwrap self;
    struct error error;
    if (program_start("llwrap", &error) < 0)
        return refuse(&error);
    int parsed = invocation_parse(&self.invocation, FOR_LLWRAP, &usage, argc, argv, &self, &error);
    if (parsed == 0)
        return finish_output(0);
    if (parsed > 0 && self.status && self.invocation.operands[0] == NULL)
        return print_status(&self);
    if (parsed > 0 && self.status)
        parsed = fail(&error, "--status runs no command");
    if (parsed < 0 || invocation_begin(&self.invocation, &error) < 0 || confine(&self, &error) < 0)
        return refuse(&error);
    return exec_command(self.invocation.operands);
}
