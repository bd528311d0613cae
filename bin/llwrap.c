/* llwrap: run a command under Landlock, with a clean environment and no capabilities. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/events.h"
#include "base/path.h"
#include "base/privilege.h"
#include "base/program.h"
#include "base/units.h"
#include "chain/duties.h"
#include "chain/exec.h"
#include "chain/walls.h"
#include "confine/ruleset.h"
#include "confine/status.h"
#include "plan/rights.h"
#include "policy/arguments.h"
#include "workspace/resolver.h"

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
    struct plan plan;
    VEC(struct port) ports;
    VEC(int) keep;
    uint64_t required_abi;
    bool audit;
    bool status;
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
    return best_effort_excuse(&self->plan.effort, feature, error);
}

static int create_ruleset(struct llwrap *self, uint64_t unhandled, struct error *error)
{
    struct ruleset *ruleset = &self->ruleset;
    const bool leaves_network = self->ports.count == 0 && has_own_network(&self->plan);
    const struct rights left = {.files = unhandled, .network = leaves_network ? UINT64_MAX : 0};
    if (ruleset_create(ruleset, left, error) < 0 &&
        (ruleset->abi > 0 || self->required_abi > 0 ||
         best_effort_excuse(&self->plan.effort, "landlock", error) < 0))
        return -1;
    if ((uint64_t)ruleset->abi < self->required_abi)
        return fail(error, "this kernel has Landlock ABI %d, and --require-abi asks for %d",
                    ruleset->abi, (int)self->required_abi);
    ruleset->audit = self->audit;
    return self->audit ? need_abi(self, ABI_AUDIT, "audit", "--audit", error) : 0;
}

/* Without a view, only Landlock can judge a Unix socket. */
static int check_unix(struct llwrap *self, struct error *error)
{
    if (plan_last(&self->plan, KEY_UNIX) == NULL)
        return 0;
    note_mark(NOTE_USES_UNIX);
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
        const char *word = udp ? NOTE_USES_UDP : NOTE_BINDS_TCP;
        if (port->right != NET_CONNECT_TCP && !note_has(word))
            note_mark(word);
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
        return best_effort_excuse(&self->plan.effort, "events", error);
    }
    return 0;
}

/* On the host, each rule is added with the very file that the resolver has checked. */
static int allow_on_host(struct llwrap *self, struct error *error)
{
    const struct resolving how = {.visitor = ruleset_allow_grant, .context = &self->ruleset};
    if (create_ruleset(self, 0, error) < 0 || check_unix(self, error) < 0 ||
        resolve_plan(&self->plan, &how, error) < 0)
        return -1;
    return check_events(self, &self->plan.grants, error);
}

static int allow_grant(struct llwrap *self, const struct grant *grant, struct error *error)
{
    /* The view has a /proc of its own, where "self" is this process and not the resolver. */
    const struct rule *rule = grant->rule;
    const bool is_in_proc = rule && rule->path && path_below(grant->path, "/proc");
    const char *path = is_in_proc ? rule->path : grant->path;
    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0) {
        struct grant found = *grant;
        found.type = status.st_mode;
        return ruleset_allow_grant(&self->ruleset, &found, fd, error);
    }
    if (rule == NULL || rule->optional || !key_is_path(rule->key))
        return 0;
    error_set_errno(error, "cannot grant: %s", path);
    return fail_at(rule, error);
}

/* Whether opening it again through /proc/self/fd gives nothing that the descriptor does not. */
static bool is_harmless(int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || S_ISFIFO(status.st_mode))
        return true;
    return S_ISCHR(status.st_mode) && (status.st_rdev == makedev(1, 3) ||
                                       (isatty(fd) && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR));
}

/*
 * Landlock walks up from each file that is opened, unless it handles neither reading nor
 * truncating. A view that may all be read needs neither, as its read-only mounts refuse truncating.
 * But an inherited file, directory or socket leads out of the view.
 */
static uint64_t needless_rights(const struct llwrap *self)
{
    bool harmless = is_harmless(0) && is_harmless(1) && is_harmless(2);
    vec_each (fd, &self->keep)
        harmless = harmless && is_harmless(*fd);
    return harmless ? FS_READ_FILE | FS_READ_DIR | FS_TRUNCATE : 0;
}

static int allow_in_view(struct llwrap *self, struct error *error)
{
    struct plan *plan = &self->plan;
    const bool is_handed = plan->is_resolved;
    if (!is_handed && resolve_plan(plan, &(struct resolving){.is_in_view = true}, error) < 0)
        return -1;
    /* A policy that does not ask for that home does not get it. */
    if (!is_handed && note_has(NOTE_HOME) && plan_has_own_home(plan))
        plan->places.home = str_copy(note_get(NOTE_HOME));
    AUTO_FREE char *hash = is_handed ? NULL : str_format("%" PRIx64, plan_grants_hash(plan));
    AUTO_GRANTS struct grants rights = {0};
    const bool reads_all =
        rights_in_view(plan, is_handed || str_equal(hash, note_get(NOTE_VIEW)), &rights);
    if (create_ruleset(self, reads_all ? needless_rights(self) : 0, error) < 0)
        return -1;
    vec_each (grant, &rights.list) {
        if (allow_grant(self, grant, error) < 0)
            return -1;
    }
    return check_events(self, &rights, error);
}

static int allow_next_link(struct llwrap *self, struct error *error)
{
    AUTO_FREE char *next = link_find(self->plan.command[0]);
    const struct grant grant = {.path = next, .access = ACCESS_READ | ACCESS_EXECUTE};
    return next ? allow_grant(self, &grant, error) : 0;
}

static int allow_descriptors(struct llwrap *self, struct error *error)
{
    vec_each (fd, &self->plan.descriptors)
        vec_push(&self->keep, *fd);
    for (size_t i = 0; i < 3 + self->keep.count; i++) {
        const int fd = i < 3 ? (int)i : self->keep.items[i - 3];
        if (ruleset_allow_descriptor(&self->ruleset, fd, error) < 0)
            return -1;
    }
    return descriptors_seal(self->keep.items, self->keep.count, error);
}

static bool grants_any_path(const struct plan *plan)
{
    vec_each (grant, &plan->grants.list) {
        if (grant->rule != NULL)
            return true;
    }
    return false;
}

static int confine(struct llwrap *self, struct error *error)
{
    static char *none[] = {NULL};
    struct plan *plan = &self->plan;
    if ((note_has(NOTE_VIEW) ? allow_in_view : allow_on_host)(self, error) < 0)
        return -1;
    if (note_has(NOTE_REPLACED) && !grants_any_path(plan))
        return fail(error, "no path is granted; %s", note_get(NOTE_REPLACED));
    warn_of_nesting(&plan->grants);
    if (allow_ports(self, error) < 0 || allow_next_link(self, error) < 0 ||
        allow_descriptors(self, error) < 0 || link_drop_privilege(error) < 0 ||
        (self->ruleset.abi > 0 && ruleset_enforce(&self->ruleset, error) < 0))
        return -1;
    note_mark(NOTE_LANDLOCK);
    if (self->ports.count == 0 && !note_has(NOTE_GATE))
        duties_meet_without_network(plan);
    link_hand_on(plan, FOR_LLWRAP);
    exec_remember_path();
    environ = plan->variables.items ? plan->variables.items : none;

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
    int parsed = arguments_parse(&self.plan, FOR_LLWRAP, &usage, argc, argv, &self, &error);
    if (parsed == 0)
        return finish_output(0);
    if (parsed > 0 && self.status && self.plan.command[0] == NULL)
        return print_status(&self);
    if (parsed > 0 && self.status)
        parsed = fail(&error, "--status runs no command");
    if (parsed < 0 || link_take_plan(&self.plan, &error) < 0 ||
        link_begin(&self.plan, &error) < 0 || confine(&self, &error) < 0)
        return refuse(&error);
    return exec_command(self.plan.command);
}
