#include "changes/handover.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <unistd.h>

#include "base/glob.h"
#include "base/path.h"
#include "base/program.h"
#include "base/tool.h"
#include "chain/link.h"
#include "changes/stores.h"

const int handover_stop_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, 0};

int handover_check(const char *changes, struct error *error)
{
    AUTO_FREE char *validator = program_find("cordon-changes", error);
    if (validator == NULL || changes == NULL)
        return validator ? 0 : -1;
    AUTO_FREE char *directory = path_absolute(changes, error);
    if (directory == NULL)
        return -1;
    path_up(directory);
    if (access(changes, W_OK) < 0 && access(directory, W_OK) < 0)
        return fail_errno(error, "cannot save changes as %s", changes);
    return 0;
}

int handover_check_direct(const struct plan *plan, const char *changes, struct error *error)
{
    if (changes != NULL)
        return fail(error, "--changes needs a copy to compare; add --mode discard or --mode apply");
    plan_each (rule, plan, KEY_KEEP) {
        if (rule->source == NULL)
            return fail(
                error,
                "--keep needs a copy to take files from; add --mode discard or --mode apply");
    }
    return 0;
}

/* Gives whether the workspace is whole now. */
static bool recover(const struct plan *plan, const char *workspace)
{
    struct error error;
    AUTO_STRLIST struct strlist words = {0};
    strlist_add_all(&words, (char *[]){"cordon-changes", "--recover", NULL});
    plan_forward(plan, FOR_CHANGES, &words);
    strlist_adopt(&words, str_format("--workspace=%s", workspace));
    const int status = tool_run(&words, -1, &error);
    if (status < 0)
        report("warning: %s", error.text);
    return status == 0;
}

static const char *project_of(const struct plan *plan)
{
    return plan->places.project ? plan->places.project : plan->places.workspace;
}

int handover_settle(const struct plan *plan, struct error *error)
{
    AUTO_STRLIST struct strlist marks = {0};
    stores_list(MARK_PREFIX, &marks);
    const char *project = project_of(plan);
    int result = 0;
    vec_each (mark, &marks) {
        char workspace[PATH_MAX] = "";
        if (project == NULL || readlink(*mark, workspace, sizeof(workspace) - 1) <= 0)
            continue;
        /* A confined program wrote the mark, so it leads to no more than this run could change. */
        if (!path_below(workspace, project) && path_below(project, workspace))
            report("warning: changes to %s are half applied; if no run is at that, the next one "
                   "there puts it right",
                   workspace);
        else if (path_below(workspace, project) && !recover(plan, workspace))
            result = fail(error, "changes to %s are still half applied; try again", workspace);
    }
    return result;
}

void handover_recover(const struct plan *plan)
{
    struct error error;
    if (handover_settle(plan, &error) < 0)
        report("warning: %s", error.text);
    AUTO_STRLIST struct strlist records = {0};
    stores_list_unannounced(&records);
    if (records.count > 0 && project_of(plan) != NULL)
        recover(plan, project_of(plan));
}

static bool has_keeps(const struct strlist *keeps)
{
    return keeps != NULL && keeps->count > 0;
}

bool handover_is_wanted(const struct handover *handover)
{
    return handover->apply || handover->changes != NULL || has_keeps(handover->keeps);
}

static void pass_descriptor(const char *option, int fd, struct strlist *words)
{
    if (fd > 0 && fcntl(fd, F_SETFD, 0) == 0)
        strlist_adopt(words, str_format("--%s=%d", option, fd));
}

static void add_applying(const struct handover *handover, struct strlist *words)
{
    baseline_await(handover->baseline);
    strlist_add(words, "--apply");
    strlist_adopt(words, str_format("--since=%" PRIu64, handover->baseline->since));
    pass_descriptor("baseline", handover->baseline->fd, words);
    if (handover->others_since != 0)
        strlist_adopt(words, str_format("--others-since=%" PRIu64, handover->others_since));
    if (handover->apply)
        pass_descriptor("receipt", handover->receipt, words);
    if (handover->has_failed)
        strlist_add(words, "--command-failed");
    for (size_t i = 0; has_keeps(handover->keeps) && i < handover->keeps->count; i++) {
        const char *glob = handover->keeps->items[i];
        strlist_adopt(words, str_format("--despite-conflicts=%s", glob));
        if (!handover->apply)
            strlist_adopt(words, str_format("--only=%s", glob));
    }
}

/*
 * Signals that ask for an end stay blocked until cordon-changes can say what became of the changes.
 * An owner of `signals` keeps them blocked, since it is about to exit.
 */
static int run_tool(const struct strlist *words, int input, const struct child *signals,
                    struct error *error)
{
    struct child caller = signals ? *signals : (struct child){0};
    sigset_t before;
    sigprocmask(SIG_BLOCK, NULL, &before);
    if (signals == NULL)
        caller.caller_mask = before;
    for (const int *signal = handover_stop_signals; *signal != 0; signal++)
        sigaddset(&caller.caller_mask, *signal);
    const int status =
        child_restore_signals(&caller, error) < 0 ? -1 : tool_run(words, input, error);
    if (signals == NULL)
        sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}

int handover_run(const struct handover *handover, const struct child *signals)
{
    AUTO_STRLIST struct strlist words = {0};
    strlist_add(&words, "cordon-changes");
    /* It judges by the plan. The flags are for the line that it prints, to apply kept changes. */
    helper_hand_plan(handover->plan, FOR_CHANGES);
    plan_forward(handover->plan, FOR_CHANGES, &words);
    for (size_t i = 0; handover->own != NULL && i < handover->own->count; i++) {
        if (!path_below(handover->own->items[i], handover->workspace))
            continue;
        struct text glob = {0};
        text_add(&glob, "--protect=-");
        glob_add_literal(&glob, handover->own->items[i]);
        strlist_adopt(&words, text_take(&glob));
    }
    strlist_adopt(&words, handover->upper ? str_format("--upper=%s", handover->upper)
                                          : str_copy("--layer=-"));
    if (handover->changes != NULL)
        strlist_adopt(&words, str_format("--changes=%s", handover->changes));
    if (handover->apply || has_keeps(handover->keeps))
        add_applying(handover, &words);
    struct error error;
    const int status = run_tool(&words, handover->upper ? -1 : handover->layer, signals, &error);
    helper_hand_plan(NULL, 0);
    if (status < 0) {
        report("%s", error.text);
        return EXIT_CANNOT_EXECUTE;
    }
    if (status > EXIT_SIGNAL_BASE) {
        report("signal %d ended cordon-changes", status - EXIT_SIGNAL_BASE);
        recover(handover->plan, handover->workspace);
    }
    return status;
}

void handover_drop(struct handover *handover)
{
    handover->apply = false;
    handover->has_failed = true;
    /* Otherwise cordon-changes tells, as only it knows what the globs match. */
    if (!has_keeps(handover->keeps))
        handover_tell_dropped(handover->changes, "");
}

void handover_tell_dropped(const char *changes, const char *rest)
{
    if (changes != NULL)
        report("the command failed, so its changes were not applied, only saved in %s%s", changes,
               rest);
    else
        report("the command failed, so its changes to the workspace were dropped%s", rest);
}
