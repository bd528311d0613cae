/* scwrap: run a command under a seccomp filter. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/events.h"
#include "base/file.h"
#include "base/program.h"
#include "base/units.h"
#include "chain/exec.h"
#include "chain/walls.h"
#include "confine/fit.h"
#include "confine/landlock.h"
#include "confine/oci.h"
#include "confine/traced.h"
#include "policy/arguments.h"

enum {
    OPTION_NETWORK,
    OPTION_NO_EXEC,
    OPTION_OCI,
    OPTION_EXPORT,
    OPTION_LIST,
    OPTION_TRACER
};
enum {
    LARGEST_PROFILE = 4 << 20
};

static const struct option_spec option_specs[] = {
    {OPTION_NETWORK, "network", "[=KIND,...]", "allow IP sockets, or tcp, udp, listen and unix"},
    {OPTION_NO_EXEC, "no-exec", NULL, "let the command run no other program"},
    {OPTION_OCI, "oci", "FILE", "use a Docker or OCI profile instead of the default"},
    {OPTION_EXPORT, "export", NULL, "write the BPF to a file or standard output, and exit"},
    {OPTION_LIST, "list", NULL, "show the groups of system calls, and exit"},
    {OPTION_TRACER, "tracer", "N", NULL},
    {0},
};

static const struct {
    const char *name;
    unsigned sockets;
} socket_kinds[] = {
    {"tcp", SOCKETS_TCP},
    {"udp", SOCKETS_UDP},
    {"listen", SOCKETS_LISTEN},
    {"unix", SOCKETS_UNIX},
};

struct scwrap {
    struct plan plan;
    struct filter_options filter;
    bool network;
    const char *oci;
    bool export;
    bool list;
    /* The socket to cordon-trace, or 0. */
    uint64_t tracer;
};

static int add_socket_kinds(struct scwrap *self, const char *list, struct error *error)
{
    AUTO_STRLIST struct strlist names = {0};
    strlist_add_split(&names, list, ',');
    vec_each (name, &names) {
        size_t i = 0;
        while (i < COUNT_OF(socket_kinds) && !str_equal(*name, socket_kinds[i].name))
            i++;
        if (i == COUNT_OF(socket_kinds))
            return fail(error, "'%s' is not one of tcp, udp, listen, unix", *name);
        self->filter.sockets |= socket_kinds[i].sockets;
    }
    return 0;
}

static int on_option(void *context, int id, const char *value, struct error *error)
{
    struct scwrap *self = context;
    self->network |= id == OPTION_NETWORK && value == NULL;
    self->filter.no_exec |= id == OPTION_NO_EXEC;
    self->export |= id == OPTION_EXPORT;
    self->list |= id == OPTION_LIST;
    if (id == OPTION_OCI)
        self->oci = value;
    if (id == OPTION_TRACER)
        return parse_number(value, STDERR_FILENO + 1, INT_MAX, &self->tracer, error);
    return id == OPTION_NETWORK ? add_socket_kinds(self, value, error) : 0;
}

static const struct usage usage = {
    "[OPTION]... [--] COMMAND [ARG]...",
    "Run a command that can make only the system calls of ordinary work.",
    option_specs,
    on_option,
};

static int list_groups(void)
{
    for (const struct call *call = call_table; *call->name != '\0'; call++) {
        if (call_is_member(call))
            printf("%s%c", call->name, call_is_member(call + 1) ? ' ' : '\n');
        else
            printf("%s\t%s\t", call->name, call->allowed ? "allowed" : "refused");
    }
    return finish_output(0);
}

static void fit_to_chain(struct scwrap *self)
{
    const char *command = self->export ? NULL : self->plan.command[0];
    const bool after_llwrap = note_has(NOTE_LANDLOCK);
    /* A link that follows may be llwrap, and fitting the filter to that only ever narrows it. */
    AUTO_FREE char *next = command ? link_find(command) : NULL;
    const bool with_llwrap = after_llwrap || next != NULL;
    const struct surroundings around = {
        .with_llwrap = with_llwrap,
        .after_llwrap = after_llwrap,
        .abi = with_llwrap ? landlock_abi() : 0,
        .in_view = note_has(NOTE_VIEW),
        .own_network = has_own_network(&self->plan),
        .network = self->network,
        .binds_tcp = note_has(NOTE_BINDS_TCP),
        .uses_udp = note_has(NOTE_USES_UDP),
        .uses_unix = note_has(NOTE_USES_UNIX),
    };
    filter_fit(&self->filter, &around);
    self->filter.feigns_root = note_has(NOTE_ROOT);
}

/* A refusal here would come first, and nswrap's process 1 could not name the call. */
static int leave_to_init(struct filter_options *filter, struct error *error)
{
    AUTO_STRLIST struct strlist calls = {0};
    if (filter->on_violation == VIOLATION_ERRNO)
        note_get_list(NOTE_REFUSED_CALLS, &calls);
    vec_each (call, &calls) {
        if (filter_options_set(filter, *call, true, error) < 0)
            return -1;
    }
    return 0;
}

static int read_rules(struct scwrap *self, struct error *error)
{
    const struct plan *plan = &self->plan;
    const struct rule *allow = plan_next(plan, KEY_SYSCALL_ALLOW, NULL);
    if (allow != NULL && self->oci != NULL) {
        error_set(error, "cannot allow more than the profile of --oci does; edit that");
        return fail_at(allow, error);
    }
    if (filter_read_policy(&self->filter, plan, error) < 0)
        return -1;
    if (!self->filter.no_exec)
        return 0;
    if (getrandom(self->filter.exec_key, sizeof(self->filter.exec_key), 0) !=
        sizeof(self->filter.exec_key))
        return fail_errno(error, "cannot get random bytes for --no-exec");
    exec_set_key(self->filter.exec_key);
    return 0;
}

/* Whether there is anything to enforce beyond an OCI profile. */
static bool has_own_rules(const struct scwrap *self)
{
    return self->filter.no_exec || plan_last(&self->plan, KEY_SYSCALL_DENY) != NULL;
}

static int check_options(struct scwrap *self, struct error *error)
{
    char **operands = self->plan.command;
    if (self->oci != NULL && (self->network || self->filter.sockets != 0))
        return fail(error, "--network cannot go with --oci, whose profile decides on sockets");
    if (self->tracer != 0 && (self->oci != NULL || self->export))
        return fail(error, "--tracer cannot go with --oci or --export");
    if (self->export && (self->filter.no_exec || (self->oci != NULL && has_own_rules(self))))
        return fail(error, "--export cannot go with --no-exec, or with both --oci and deny");
    if (self->export && operands[0] != NULL && operands[1] != NULL)
        return fail(error, "--export takes one file at most, and runs no command");
    if (self->export && operands[0] == NULL && isatty(STDOUT_FILENO))
        return fail(error, "--export writes binary; name a file, or redirect it");
    if (self->export)
        return 0;
    return link_begin(&self->plan, error);
}

static int compile(struct scwrap *self, bpf_code *code, unsigned *flags, struct error *error)
{
    if (self->oci == NULL) {
        struct filter filter;
        fit_to_chain(self);
        if (leave_to_init(&self->filter, error) < 0)
            return -1;
        filter_build(&self->filter, &filter);
        if (self->tracer != 0 &&
            filter_meet_tracer(&filter, (int)self->tracer, note_has(NOTE_VIEW), error) < 0)
            return -1;
        bpf_compile(&filter, code);
        return 0;
    }
    self->filter.base = BASE_EVERYTHING;
    AUTO_CLOSE int fd = open(self->oci, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    AUTO_TEXT struct text json = {0};
    if (fd < 0 || read_all(fd, LARGEST_PROFILE, &json) < 0) {
        error_set_errno(error, "cannot read %s", self->oci);
        if (note_has(NOTE_LANDLOCK))
            error_advise(error, "give llwrap --ro for it, or put scwrap first");
        return -1;
    }
    return oci_compile(json.data, code, flags, error) < 0 ? fail_prefix(error, "%s", self->oci) : 0;
}

static int export(const char *path, const bpf_code *code, struct error *error)
{
    int fd = path && !str_equal(path, "-")
                 ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)
                 : STDOUT_FILENO;
    if (fd < 0 || write_all(fd, code->items, code->count * sizeof(*code->items)) < 0 ||
        close(fd) < 0)
        return fail_errno(error, "cannot write to %s", path ? path : "standard output");
    return 0;
}

static int confine(const struct scwrap *self, const bpf_code *code, unsigned flags,
                   struct error *error)
{
    if (link_drop_privilege(error) < 0)
        return -1;
    /* Before the filter, which may refuse writing. */
    struct event event = event_begin("confined");
    event_string(&event, "filter", self->oci ? self->oci : "default");
    event_end(&event);
    if (self->oci != NULL && has_own_rules(self) && filter_apply(&self->filter, error) < 0)
        return -1;
    return bpf_load(code, flags, error);
}

int main(int argc, char **argv)
{
    static struct scwrap self;
    static bpf_code code;
    unsigned flags = 0;
    struct error error;
    if (program_start("scwrap", &error) < 0)
        return refuse(&error);
    int parsed = arguments_parse(&self.plan, FOR_SCWRAP, &usage, argc, argv, &self, &error);
    if (parsed == 0)
        return finish_output(0);
    if (parsed > 0 && self.list)
        return list_groups();
    if (parsed < 0 || link_take_plan(&self.plan, &error) < 0 || check_options(&self, &error) < 0 ||
        read_rules(&self, &error) < 0 || compile(&self, &code, &flags, &error) < 0)
        return refuse(&error);
    if (self.export)
        return export(self.plan.command[0], &code, &error) < 0 ? refuse(&error) : 0;
    note_mark(NOTE_FILTER);
    link_hand_on(&self.plan, FOR_SCWRAP);
    /* With both walls up the chain is over. */
    static struct exec next;
    if (exec_prepare(&next, self.plan.command, note_has(NOTE_LANDLOCK), &error) < 0 ||
        confine(&self, &code, flags, &error) < 0)
        return refuse(&error);
    return exec_finish(&next);
}
