/* nswrap: run a command in namespaces where only the granted paths exist. */

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "base/privilege.h"
#include "base/program.h"
#include "chain/duties.h"
#include "chain/exec.h"
#include "chain/limits.h"
#include "chain/walls.h"
#include "ns/init.h"
#include "ns/job.h"
#include "ns/nest.h"
#include "overlay.h"
#include "plan/rights.h"
#include "policy/arguments.h"
#include "root.h"
#include "run/pair.h"
#include "workspace/resolver.h"

enum {
    OPTION_CHANGES,
    OPTION_GATE,
    OPTION_SHARE_NETWORK,
    OPTION_QUIET,
    OPTION_NAME_CALLS,
};

static const struct option_spec option_specs[] = {
    {OPTION_CHANGES, "changes", "FILE", "save the changes to a copy as an OCI layer"},
    {OPTION_GATE, "gate", NULL, "let the command reach the hosts that the policy allows"},
    {OPTION_SHARE_NETWORK, "share-network", NULL, "stay in the caller's network namespace"},
    {OPTION_NAME_CALLS, "name-calls", NULL, "refuse a few calls in scwrap's place, to name them"},
    {OPTION_QUIET, "quiet", NULL, "do not say what a failed command ran into"},
    {0},
};

struct nswrap {
    struct plan plan;
    bool has_gate;
    bool shares_network;
    bool is_quiet;
    bool names_calls;
    struct run run;
    struct gate gate;
    struct view view;
    struct root root;
    struct overlay overlay;
    struct run_directory cache_work;
    struct job job;
    struct init init;
};

static int on_option(void *context, int id, const char *value, struct error *error)
{
    struct nswrap *self = context;
    if (id == OPTION_CHANGES)
        self->overlay.changes = value;
    self->is_quiet |= id == OPTION_QUIET;
    self->names_calls |= id == OPTION_NAME_CALLS;
    self->has_gate |= id == OPTION_GATE;
    self->shares_network |= id == OPTION_SHARE_NETWORK;
    return self->has_gate && self->shares_network
               ? fail(error, "--gate and --share-network do not go together")
               : 0;
}

static const struct usage usage = {
    "[OPTION]... [--] COMMAND [ARG]...",
    "Run a command in a private view of only the granted paths.",
    option_specs,
    on_option,
};

static int prepare_copy(struct nswrap *self, struct error *error)
{
    const struct plan *plan = &self->plan;
    const struct grant *grant = grants_find(&plan->grants, plan->copied, ACCESS_WRITE);
    if (grant == NULL || !str_equal(grant->path, plan->copied))
        return fail(error, "there is no workspace to copy; name one with --workspace");
    self->view.clone = note_get(NOTE_COPY);
    return self->view.clone ? 0 : overlay_prepare(&self->overlay, &self->view, error);
}

/* The command would reach them through the home, where they have no cover. */
static int check_home(const struct view *view, struct error *error)
{
    const struct plan *plan = view->plan;
    const struct mount *home =
        plan->places.home ? mounts_find(&plan->mounts, plan->places.home) : NULL;
    vec_each (guard, &view->guards.found) {
        if (home != NULL && home->source != NULL && path_below(guard->path, home->source))
            return fail(error, "cannot guard %s, which is in the directory of --home", guard->path);
    }
    return 0;
}

static int prepare_caches(struct nswrap *self, struct error *error)
{
    const char *scratch = self->plan.places.scratch;
    if (scratch == NULL || !plan_number(&self->plan, KEY_CACHES, false))
        return 0;
    /* Commands write scratch, so this is used only through its descriptor, which stays open. */
    AUTO_FREE char *parent = path_join(scratch, "lending");
    mkdir(parent, 0700);
    const int fd = open(parent, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot lend caches: cannot open %s", parent);
    AUTO_FREE char *held = str_format("/proc/self/fd/%d", fd);
    if (run_directory_make(held, &self->cache_work, error) < 0)
        return -1;
    self->view.cache_work = path_join(parent, path_base(self->cache_work.path));
    return 0;
}

static int prepare_view(struct nswrap *self, struct error *error)
{
    struct plan *plan = &self->plan;
    struct view *view = &self->view;
    if (plan_number(plan, KEY_MODE, MODE_DIRECT) == MODE_DIRECT &&
        handover_check_direct(plan, self->overlay.changes, error) < 0)
        return -1;
    const struct resolving how = {.makes_view = true, .image_settings = &self->root.settings};
    if (resolve_plan(plan, &how, error) < 0)
        return -1;
    if (view->image != NULL)
        note_mark(NOTE_IMAGE);
    if (plan_number(plan, KEY_ROOT, false))
        note_mark(NOTE_ROOT);
    if (note_has(NOTE_HIDE))
        guard_rules_add(&plan->guards, GUARD_HIDE, note_get(NOTE_HIDE));
    duty_meet(NOTE_HIDE);
    handover_recover(plan);
    if (guards_open(&view->guards, plan, error) < 0 || check_home(view, error) < 0 ||
        prepare_caches(self, error) < 0 || (plan->copied != NULL && prepare_copy(self, error) < 0))
        return -1;
    for (int fd = 0; fd <= STDERR_FILENO && view->terminal == NULL; fd++)
        view->terminal = ttyname(fd);
    view->host = open("/", O_PATH | O_CLOEXEC);
    return view->host < 0 ? fail_errno(error, "cannot open /") : 0;
}

/* In the command's process. It writes its notes while process 1 builds the view. */
static int become_command(struct nswrap *self, struct error *error)
{
    struct plan *plan = &self->plan;
    AUTO_FREE char *grants = str_format("%" PRIx64, plan_grants_hash(plan));
    note_set(NOTE_VIEW, grants);
    note_set(NOTE_SCRATCH, plan->places.scratch);
    note_set(NOTE_HOME, plan->places.home);
    if (self->init.network && !self->has_gate) {
        note_mark(NOTE_NO_NETWORK);
        duties_meet_without_network(plan);
    }
    events_protected();
    link_hand_on(plan, FOR_NSWRAP | FOR_CGWRAP | (self->has_gate ? FOR_EGRESSCTL : 0));
    return init_await_view(&self->init, error) < 0 ? refuse(error) : exec_command(plan->command);
}

static int start_init(struct nswrap *self, struct error *error)
{
    struct job *job = &self->job;
    int line;
    int history[2];
    if (job_prepare(job, &self->run, &line, error) < 0)
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, history) < 0)
        return fail_errno(error, "cannot prepare the guards");
    job->history = history[0];
    self->init = (struct init){
        .warden = {.view = &self->view, .holder = note_take_fd(NOTE_COMMANDS)},
        .keeper = {.run = &self->run, .command = &job->child, .line = line},
        .identity = {geteuid(), getegid(), note_has(NOTE_ROOT)},
        .history = history[1],
        .network = self->has_gate || !(self->shares_network || note_has(NOTE_GATE)),
        .loopback = plan_number(&self->plan, KEY_LOOPBACK, false),
        .is_quiet = self->is_quiet,
        .gate = self->gate.plan ? &self->gate : NULL,
    };
    /* A tracer tells more, and a holder's command is only its agent. */
    struct hints *hints = &self->init.warden.hints;
    hints->is_wanted = !self->is_quiet && !note_has(NOTE_TRACED) && self->init.warden.holder < 0;
    hints->is_cut_off = self->init.network && !self->has_gate;
    if (hints->is_wanted && self->names_calls)
        hints->refused = hints_calls_to_refuse(&self->plan);
    job->child.pid = namespaces_fork(error);
    if (job->child.pid == 0) {
        close(job->line);
        close(job->history);
        _exit(init_run(&self->init, error) < 0 ? refuse(error) : become_command(self, error));
    }
    close(line);
    close(history[1]);
    cleanup_close(&self->init.warden.holder);
    return job->child.pid < 0 ? -1 : 0;
}

/* A held sandbox that may have IP sockets can be granted hosts later. */
static int open_gate(struct nswrap *self, struct error *error)
{
    self->gate.is_dormant = !self->has_gate && note_get_fd(NOTE_ORDERS_FROM_HOLDER) >= 0 &&
                            !self->shares_network && !note_has(NOTE_GATE) &&
                            plan_number(&self->plan, KEY_LOOPBACK, false) &&
                            !plan_has_egress(&self->plan);
    if (self->has_gate || self->gate.is_dormant)
        return gate_open(&self->gate, &self->plan, error);
    AUTO_CLOSE int unheard = note_take_fd(NOTE_ORDERS_FROM_HOLDER);
    return 0;
}

static int supervise(struct nswrap *self, struct error *error)
{
    struct plan *plan = &self->plan;
    const int outer_limits = note_take_fd(NOTE_LIMITS_LINE);
    self->view.plan = plan;
    if (root_open(&self->root, &self->view, error) < 0 || open_gate(self, error) < 0 ||
        prepare_view(self, error) < 0 ||
        (link_follows(plan->command[0]) && links_keep_in_reach(error) < 0) ||
        start_init(self, error) < 0)
        return -1;

    const struct part gate = self->gate.plan ? gate_in_front(&self->gate) : (struct part){0};
    /* While the sandbox starts. */
    cgroup_sweep(&self->run.group);
    if (plan->copied == NULL && self->view.image == NULL)
        overlays_sweep();
    job_run(&self->job, gate,
            plan->copied != NULL || self->view.cache_work != NULL ||
                plan_last(plan, KEY_SAVE_IMAGE) != NULL);
    gate_close(&self->gate);
    overlay_write_back(&self->overlay, plan, &self->run, outer_limits, &self->job.child);
    root_save(&self->root, plan, &self->run, &self->job.child);
    return 0;
}

/* llwrap resolves again, since it needs each file that it grants open. */
static int adopt_outer_view(struct plan *plan, struct error *error)
{
    const bool is_sound = resolve_plan(plan, &(struct resolving){.is_dry = true}, error) == 0 &&
                          nest_adopt(plan, error) == 0;
    plan->is_resolved = false;
    return is_sound ? 0 : -1;
}

/* Gives 1 if the run has to do without namespaces, and may. */
static int do_without(struct nswrap *self, struct error *error)
{
    struct plan *plan = &self->plan;
    const bool is_excused = best_effort_allows(&plan->effort, "namespaces");
    const bool is_nested = nest_is_around();
    if (is_nested)
        error_set(error, "this is inside another sandbox, which allows no namespaces");
    else if (!(is_excused || note_has(NOTE_LANDLOCK)) || namespaces_probe(error) == 0)
        return 0;
    if (plan_number(plan, KEY_MODE, MODE_DIRECT) != MODE_DIRECT)
        return fail_prefix(error, "cannot work on a copy");
    if (plan_last(plan, KEY_IMAGE) != NULL)
        return fail_prefix(error, "cannot run in an image");
    if (note_has(NOTE_HIDE))
        return fail_prefix(error, "cannot keep %s from the sandbox", note_get(NOTE_HIDE));
    if (self->has_gate)
        return fail_prefix(error, "cannot make a gate");
    if (is_nested)
        return adopt_outer_view(plan, error) < 0 ? -1 : 1;
    return best_effort_excuse(&plan->effort, "namespaces", error) < 0 ? -1 : 1;
}

/* The command can read process 1's arguments, and a secret's command line may hold a password. */
static void blank_sources(char **arguments, char *const *command)
{
    for (char **word = arguments; *word != NULL && word != command; word++) {
        char *source = strstr(*word, "=cmd:");
        if (source != NULL && word != arguments &&
            (str_after(*word, "--secret=") || str_equal(word[-1], "--secret")))
            memset(source + 1, '*', strlen(source + 1));
    }
}

int main(int argc, char **argv)
{
    static struct nswrap self;
    struct plan *plan = &self.plan;
    struct error error;
    if (program_start("nswrap", &error) < 0)
        return refuse(&error);
    const int parsed = arguments_parse(plan, FOR_PROCESS, &usage, argc, argv, &self, &error);
    if (parsed == 0)
        return finish_output(0);
    if (parsed < 0 || link_take_plan(plan, &error) < 0 || link_begin(plan, &error) < 0)
        return refuse(&error);

    blank_sources(argv, plan->command);
    run_init(&self.run);
    const int without = do_without(&self, &error);
    if (without < 0 || run_limit(&self.run, plan, LIMITING_UNMET, &error) < 0)
        return link_refuse(&error);
    if (without > 0) {
        link_hand_on(plan, FOR_CGWRAP);
        exec_without_privilege();
        return run_is_limited(&self.run) ? pair_run(&self.run, plan->command)
                                         : exec_command(plan->command);
    }
    if (supervise(&self, &error) < 0)
        run_fail(&self.run, &error);
    gate_close(&self.gate);
    overlay_remove(&self.overlay);
    root_close(&self.root);
    run_directory_remove(&self.cache_work);
    return run_conclude(&self.run, &self.job.child);
}
