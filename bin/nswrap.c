/* nswrap: run a command in namespaces where only the granted paths exist. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/chain.h"
#include "base/dirs.h"
#include "base/exec.h"
#include "base/file.h"
#include "base/path.h"
#include "base/privilege.h"
#include "base/program.h"
#include "base/tool.h"
#include "changes/clock.h"
#include "hold/announce.h"
#include "hold/options.h"
#include "ns/init.h"
#include "ns/job.h"
#include "ns/namespaces.h"
#include "ns/repository.h"
#include "policy/invocation.h"
#include "policy/places.h"
#include "policy/settings.h"

enum {
    OPTION_CHANGES
};

static const struct option_spec option_specs[] = {
    {OPTION_CHANGES, "changes", "FILE", "save the changes to a copy as an OCI layer"},
    {0},
};

struct nswrap {
    struct invocation invocation;
    const char *changes;
    enum mode mode;
    struct view view;
    struct run_directory layers;
    /* cordon-changes, if the copy is to be saved or applied. */
    char *writer;
    uint64_t since;
    struct job job;
};

static int on_option(void *context, int id, const char *value, struct error *error)
{
    (void)id;
    (void)error;
    ((struct nswrap *)context)->changes = value;
    return 0;
}

static const struct usage usage = {
    "[OPTION]... [--] COMMAND [ARG]...",
    "Run a command in a private view of only the granted paths.",
    option_specs,
    on_option,
};

/* The programs that follow read the policy and run from inside the view. */
static int grant_chain(struct nswrap *self, struct error *error)
{
    AUTO_FREE char *next = chain_next(self->invocation.operands[0]);
    if (next == NULL)
        return 0;
    if (grants_add_chain(&self->view.grants, &self->invocation.policy, next, error) < 0)
        return -1;
    AUTO_FREE char *other = chain_next(str_equal(path_base(next), "llwrap") ? "scwrap" : "llwrap");
    return other ? grants_add(&self->view.grants, other, ACCESS_READ | ACCESS_EXECUTE, error) : 0;
}

static int prepare_copy(struct nswrap *self, struct error *error)
{
    struct policy *policy = &self->invocation.policy;
    const char *workspace = places_workspace(policy, error);
    if (workspace == NULL || repository_make_read_only(&self->view.grants, policy, error) < 0)
        return -1;
    const struct grant *grant = grants_find(&self->view.grants, workspace, ACCESS_WRITE);
    if (grant == NULL || !str_equal(grant->path, workspace))
        return fail(error, "there is no workspace to copy; name one with --workspace");

    self->view.copied = workspace;
    /* A holder's copy is the holder's to save or apply. */
    self->view.clone = getenv(HELD_COPY);
    if (self->view.clone != NULL)
        return 0;
    if ((self->mode == MODE_APPLY || self->changes != NULL) &&
        (self->writer = chain_find("cordon-changes", error)) == NULL)
        return -1;
    AUTO_FREE char *parent = dirs_cache("copies", error);
    if (parent == NULL || run_directory_make(parent, &self->layers, error) < 0)
        return -1;
    AUTO_FREE char *real = realpath(parent, NULL);
    if (real == NULL || path_below(real, workspace))
        return fail(error, "the copy would be kept in %s, inside the workspace; set XDG_CACHE_HOME",
                    parent);
    self->view.layers = self->layers.path;
    self->since = self->mode == MODE_APPLY ? changes_clock() : 0;
    return 0;
}

static int prepare_view(struct nswrap *self, struct error *error)
{
    struct policy *policy = &self->invocation.policy;
    struct view *view = &self->view;
    self->mode = (enum mode)policy_number(policy, KEY_MODE, MODE_DIRECT);
    if (self->changes != NULL && self->mode == MODE_DIRECT)
        return fail(error, "--changes needs a copy to compare; add --mode discard or --mode apply");
    view->directory = places_directory(policy, error);
    if (view->directory == NULL || grant_chain(self, error) < 0 ||
        (getenv(HELD_SOCKET) != NULL && hold_hide(policy, getenv(HELD_SOCKET), error) < 0) ||
        grants_resolve(&view->grants, policy, error) < 0 ||
        guards_resolve(&view->guards, policy, error) < 0 ||
        settings_copy(policy, NULL, error) < 0 ||
        (self->mode != MODE_DIRECT && prepare_copy(self, error) < 0))
        return -1;
    for (int fd = 0; fd <= STDERR_FILENO && view->terminal == NULL; fd++)
        view->terminal = ttyname(fd);
    view_plan_make(&view->grants, view->copied, &view->plan);
    return 0;
}

/* Runs in the namespaces, and gives the status for process 1, or for a command that did not start.
 */
static int run_inside(struct nswrap *self, struct identity identity, int line, struct error *error)
{
    const struct policy *policy = &self->invocation.policy;
    cleanup_close(&self->job.line);
    struct init init = {
        .view = &self->view,
        .identity = identity,
        .child = &self->job.child,
        .line = line,
        .network = !chain_has(CHAIN_EGRESSCTL),
        .loopback = policy_number(policy, KEY_LOOPBACK, false),
    };
    int role = init_run(&init, error);
    if (role <= 0)
        return role < 0 ? refuse(error) : 0;
    chain_announce(CHAIN_NSWRAP);
    grants_announce(policy);
    guards_announce(policy);
    places_hand_on(policy);
    events_protected();
    return exec_command(self->invocation.operands);
}

/* Gives the status of cordon-changes. With 0 or 125 it has put the changes somewhere safe. */
static int write_back(const struct nswrap *self, bool apply, struct error *error)
{
    AUTO_STRLIST struct strlist argv = {0};
    strlist_add(&argv, self->writer);
    policy_forward(&self->invocation.policy, FOR_CHANGES, &argv);
    strlist_adopt(&argv, str_format("--upper=%s/upper", self->layers.path));
    if (self->changes != NULL)
        strlist_adopt(&argv, str_format("--changes=%s", self->changes));
    if (apply) {
        strlist_add(&argv, "--apply");
        strlist_adopt(&argv, str_format("--since=%" PRIu64, self->since));
    }
    const int status =
        child_restore_signals(&self->job.child, error) < 0 ? -1 : tool_run(&argv, -1, error);
    if (status >= 0)
        return status;
    report("%s", error->text);
    return EXIT_CANNOT_EXECUTE;
}

/* Takes the copy out of the way of this run's tidying, and of later runs'. */
static void keep_copy(struct run_directory *layers)
{
    AUTO_FREE char *path = layers->path;
    AUTO_FREE char *upper = path_join(path, "upper");
    layers->path = NULL;
    if (access(upper, F_OK) < 0)
        return;
    struct error ignored;
    tree_remove(layers->fd, "work", &ignored);
    const char *name = path_base(path);
    AUTO_FREE char *kept = str_format("%.*skept-%s", (int)(name - path), path, name);
    report("the changes are kept in %s/upper", rename(path, kept) == 0 ? kept : path);
}

static int finish(struct nswrap *self, struct error *error)
{
    const struct job *job = &self->job;
    int status = job->has_status ? exit_status_of(job->child.wait_status) : EXIT_REFUSED;
    enum outcome outcome = job->has_status ? outcome_of(job->child.wait_status) : OUTCOME_FAILURE;
    const bool apply = self->mode == MODE_APPLY && status == 0;
    const int written = job->has_status && self->writer && (apply || self->changes)
                            ? write_back(self, apply, error)
                            : 0;
    if (written != 0 && written != EXIT_REFUSED)
        keep_copy(&self->layers);
    if (written != 0) {
        status = EXIT_REFUSED;
        outcome = OUTCOME_FAILURE;
    }
    run_directory_remove(&self->layers);
    struct event event = event_begin_end(outcome, status);
    event_end(&event);
    return child_finish(&job->child, status);
}

static int run(struct nswrap *self, struct error *error)
{
    const struct identity identity = {geteuid(), getegid()};
    int line;
    if (prepare_view(self, error) < 0 || job_prepare(&self->job, &line, error) < 0)
        return -1;
    self->job.child.pid = namespaces_fork(error);
    if (self->job.child.pid == 0)
        _exit(run_inside(self, identity, line, error));
    if (self->job.child.pid < 0)
        return -1;
    close(line);

    /* While the sandbox starts. */
    AUTO_FREE char *copies = self->mode == MODE_DIRECT ? dirs_cache("copies", error) : NULL;
    if (copies != NULL)
        run_directory_sweep(copies);
    job_run(&self->job, self->mode != MODE_DIRECT);
    return finish(self, error);
}

/* Gives 1 if there are no namespaces here and the user has said to go on without them. */
static int do_without(struct nswrap *self, struct error *error)
{
    struct invocation *invocation = &self->invocation;
    if (!best_effort_allows(&invocation->effort, "namespaces") || namespaces_probe(error) == 0)
        return 0;
    if (policy_number(&invocation->policy, KEY_MODE, MODE_DIRECT) != MODE_DIRECT)
        return fail_prefix(error, "cannot work on a copy");
    if (getenv(HELD_SOCKET) != NULL)
        return fail_prefix(error, "cannot keep the holder's socket from the sandbox");
    if (best_effort_excuse(&invocation->effort, "namespaces", error) < 0 ||
        privilege_drop(error) < 0)
        return -1;
    return 1;
}

int main(int argc, char **argv)
{
    static struct nswrap self;
    struct error error;
    if (program_start("nswrap", &error) < 0)
        return refuse(&error);
    int parsed = invocation_parse(&self.invocation, FOR_NSWRAP, &usage, argc, argv, &self, &error);
    if (parsed == 0)
        return finish_output(0);
    if (parsed < 0 || invocation_begin(&self.invocation, &error) < 0)
        return refuse(&error);
    int without = do_without(&self, &error);
    if (without > 0)
        return exec_command(self.invocation.operands);
    int status = without < 0 ? -1 : run(&self, &error);
    run_directory_remove(&self.layers);
    return status < 0 ? refuse(&error) : status;
}
