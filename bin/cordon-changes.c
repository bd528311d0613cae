/* cordon-changes: judges a sandbox's changes to a workspace, and saves or applies them. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/events.h"
#include "base/glob.h"
#include "base/program.h"
#include "base/units.h"
#include "changes/handover.h"
#include "changes/host.h"
#include "changes/lock.h"
#include "changes/request.h"
#include "policy/arguments.h"
#include "workspace/resolver.h"

enum {
    UPPER,
    LAYER,
    SINCE,
    FORCE,
    LIST,
    CHANGES,
    APPLY,
    MAX_SIZE,
    MAX_ENTRIES,
    ONLY,
    DESPITE_CONFLICTS,
    COMMAND_FAILED,
    BASELINE,
    OTHERS_SINCE,
    RECEIPT,
    RECOVER,
    KEPT
};

static const struct option_spec options[] = {
    {UPPER, "upper", "DIR", "the changes are an overlay's upper directory"},
    {LAYER, "layer", "FILE", "the changes are an OCI layer tar; - is standard input"},
    {LIST, "list", NULL, "print what would be done"},
    {CHANGES, "changes", "FILE", "save what is accepted as an OCI layer tar"},
    {APPLY, "apply", NULL, "write what is accepted to the workspace"},
    {SINCE, "since", "NANOSECONDS", "when the copy was made; later changes conflict"},
    {FORCE, "force", NULL, "apply despite conflicts"},
    {MAX_SIZE, "max-size", "SIZE", "the most that the changes may take (default: 16G)"},
    {MAX_ENTRIES, "max-entries", "COUNT", "the most entries (default: 1000000)"},
    {ONLY, "only", "GLOB", "apply only what matches"},
    {DESPITE_CONFLICTS, "despite-conflicts", "GLOB", "after a conflict, still apply what matches"},
    {COMMAND_FAILED, "command-failed", NULL, NULL},
    {BASELINE, "baseline", "FD", NULL},
    {OTHERS_SINCE, "others-since", "NANOSECONDS", NULL},
    {RECEIPT, "receipt", "FD", NULL},
    {RECOVER, "recover", NULL, "finish or undo a write-back that was killed"},
    {KEPT, "kept", NULL, "print where unapplied changes are kept"},
    {0},
};

static volatile sig_atomic_t interrupted;

static int add_glob(struct strlist *globs, const char *given, struct error *error)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    if (here == NULL)
        return fail_errno(error, "cannot find the working directory");
    AUTO_TEXT struct text glob = {0};
    glob_add_literal(&glob, *given == '/' ? "" : here);
    text_addf(&glob, "%s%s", *given == '/' ? "" : "/", given);
    strlist_adopt(globs, glob_make_real(glob.data));
    return 0;
}

static int take_option(void *context, int id, const char *value, struct error *error)
{
    struct changes_request *request = context;
    switch (id) {
    case UPPER:
    case LAYER:
        if (request->origin.upper != NULL || request->origin.layer != NULL)
            return fail(error, "there can be only one --upper or --layer");
        *(id == UPPER ? &request->origin.upper : &request->origin.layer) = value;
        return 0;
    case SINCE:
        return parse_number(value, 0, INT64_MAX, &request->since, error);
    case MAX_SIZE:
        return parse_size(value, &request->limits.bytes, error);
    case MAX_ENTRIES:
        return parse_number(value, 1, UINT32_MAX, &request->limits.entries, error);
    case OTHERS_SINCE:
        return parse_number(value, 0, INT64_MAX, &request->others_since, error);
    case BASELINE:
    case RECEIPT:
        return parse_number(value, 3, INT_MAX,
                            id == RECEIPT ? &request->receipt : &request->baseline, error);
    case ONLY:
        return add_glob(&request->only, value, error);
    case DESPITE_CONFLICTS:
        return add_glob(&request->despite_conflicts, value, error);
    case CHANGES:
        request->changes = value;
        return 0;
    default:
        request->force |= id == FORCE;
        request->command_failed |= id == COMMAND_FAILED;
        request->list |= id == LIST;
        request->apply |= id == APPLY;
        request->recover |= id == RECOVER;
        request->kept |= id == KEPT;
        return 0;
    }
}

static int check_request(const struct changes_request *request, char **operands,
                         struct error *error)
{
    const bool has_origin = request->origin.upper != NULL || request->origin.layer != NULL;
    const bool has_action = request->list || request->apply || request->changes != NULL;
    if (*operands != NULL)
        return fail(error, "unexpected argument '%s'; see --help", *operands);
    if (request->kept || request->recover)
        return has_origin || has_action
                   ? fail(error, "--%s stands alone", request->kept ? "kept" : "recover")
                   : 0;
    if (!has_origin)
        return fail(error, "no changes given; name them with --upper or --layer");
    if (!has_action)
        return fail(error, "nothing to do; say --list, --changes or --apply");
    if (request->apply && request->since == NO_CONFLICTS && !request->force)
        return fail(error, "--apply needs --since to find conflicts, or --force to ignore them");
    return 0;
}

/* The value of an option at *word, which moves to the option's last word. Otherwise NULL. */
static const char *value_at(char ***word, const char *option)
{
    const char *rest = str_after(**word, option);
    if (rest != NULL && *rest == '\0' && (*word)[1] != NULL)
        return *++*word;
    return rest != NULL && *rest == '=' ? rest + 1 : NULL;
}

/*
 * Splits the command line into its origin and a shell line for the rest. This does not wait for
 * the real parse, because that fails if a policy file has gone bad, and then too nothing may be
 * lost.
 */
static char *split_command(char **argv, struct origin *origin)
{
    struct text line = {0};
    AUTO_FREE char *directory = get_current_dir_name();
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    text_add(&line, "cd ");
    text_add_shell(&line, directory ? directory : "/");
    text_add(&line, " && ");
    text_add_shell(&line, self ? self : argv[0]);
    for (char **word = argv + 1; *word != NULL; word++) {
        const char *value;
        if ((value = value_at(&word, "--upper")) != NULL) {
            origin->upper = value;
        } else if ((value = value_at(&word, "--layer")) != NULL) {
            origin->layer = value;
        } else if (value_at(&word, "--receipt") == NULL && value_at(&word, "--baseline") == NULL &&
                   !str_equal(*word, "--command-failed")) {
            text_add(&line, " ");
            text_add_shell(&line, *word);
        }
    }
    return text_take(&line);
}

static void note_signal(int signal)
{
    (void)signal;
    interrupted = true;
}

/* A signal waits until the changes are safe. The same one again does not, in case input hangs. */
static void catch_signals(unsigned flags)
{
    const struct sigaction action = {.sa_handler = note_signal,
                                     .sa_flags = (int)(SA_RESTART | flags)};
    sigset_t taken;
    sigemptyset(&taken);
    for (const int *number = handover_stop_signals; *number != 0; number++) {
        struct sigaction before;
        if (sigaction(*number, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(*number, &action, NULL);
        sigaddset(&taken, *number);
    }
    sigprocmask(SIG_UNBLOCK, &taken, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Taking a lease shows whether a file is open for writing, and could bring this signal. */
    signal(SIGIO, SIG_IGN);
}

/* Keeps whatever has not taken effect, and gives the exit status. */
static int conclude(struct intake *intake, enum request_end ending, const struct error *error)
{
    if (ending != REQUEST_DONE)
        refuse(error);
    struct record *records[] = {&intake->holder, &intake->record};
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        if (ending != REQUEST_DONE && records[i]->kept)
            record_announce(records[i], ending != REQUEST_REFUSALS);
        record_end(records[i]);
    }
    return finish_output(ending == REQUEST_DONE ? 0
                         : intake->stranded     ? EXIT_DENIED
                                                : EXIT_REFUSED);
}

static int confine_self(struct changes_request *request, struct plan *plan, struct error *error)
{
    const char *output = request->changes;
    struct error later;
    (void)!resolve_workspace(plan, &later);
    if ((request->apply || request->recover) && (request->lock = lock_open(error)) < 0)
        return -1;
    if (output != NULL &&
        draft_open(request->draft, str_equal(output, "-") ? NULL : output, error) < 0)
        return -1;
    return wall_raise_outer(request->wall, plan, &request->origin, error);
}

/* The plan that the sandbox was made from wins over what its flags would mean now. */
static int prefer_handed(struct plan *plan, struct error *error)
{
    struct plan handed = {0};
    const int taken = helper_take_plan(&handed, error);
    if (taken > 0) {
        plan_free(plan);
        *plan = handed;
    }
    return taken;
}

static int list_kept(void)
{
    records_recover();
    AUTO_STRLIST struct strlist paths = {0};
    records_list(&paths);
    vec_each (path, &paths) {
        AUTO_TEXT struct text line = {0};
        text_add_printable(&line, *path);
        puts(line.data);
    }
    return finish_output(0);
}

static int recover(struct changes_request *request, struct plan *plan, const struct record *none)
{
    struct error error;
    if (confine_self(request, plan, &error) < 0 || resolve_workspace(plan, &error) < 0 ||
        request_take_workspace(request, plan, none, &error) < 0)
        return refuse(&error);
    records_recover();
    return finish_output(0);
}

int main(int argc, char **argv)
{
    static const struct usage usage = {
        .synopsis = "[OPTION]... --upper DIR|--layer FILE --list|--changes FILE|--apply",
        .summary = "Judge a sandbox's changes to a workspace, and save or apply them.",
        .options = options,
        .handler = take_option,
    };
    struct error error, ignored;
    struct changes_request request = {
        .since = NO_CONFLICTS,
        .others_since = UINT64_MAX,
        .limits = {UINT64_C(16) << 30, 1000000},
        .interrupted = &interrupted,
    };
    if (program_start("cordon-changes", &error) < 0)
        return refuse(&error);
    catch_signals(SA_RESETHAND);

    struct origin origin = {0};
    AUTO_FREE char *command = split_command(argv, &origin);
    AUTO_PLAN struct plan plan = {0};
    best_effort_inherit(&plan.effort);
    const int parsed = arguments_parse(&plan, FOR_CHANGES, &usage, argc, argv, &request, &error);
    if (parsed == 0)
        return finish_output(0);
    if (parsed > 0 && check_request(&request, plan.command, &error) < 0)
        return refuse(&error);
    const struct record blank = record_blank(command, request.limits.bytes);
    struct intake intake = {blank, blank};
    if (parsed < 0 || events_open(plan.events, &error) < 0 || prefer_handed(&plan, &error) < 0) {
        if (origin.upper != NULL || (origin.layer != NULL && str_equal(origin.layer, "-")))
            (void)!intake_begin(&intake, &origin, true, &ignored);
        return conclude(&intake, REQUEST_FAILED, &error);
    }

    records_remove_stages();
    if (request.kept)
        return list_kept();
    AUTO_DRAFT struct draft draft = DRAFT_NONE;
    AUTO_WALL struct wall wall = {.effort = &plan.effort};
    request.draft = &draft;
    request.wall = &wall;
    if (request.recover)
        return recover(&request, &plan, &blank);
    /* Without the wall the changes are still kept, but not looked at. */
    const bool acts = request.apply || request.changes != NULL;
    struct error obstacle;
    const int confined = confine_self(&request, &plan, &obstacle);
    const int taken =
        confined == 0 || acts ? intake_begin(&intake, &request.origin, acts, &error) : -1;
    if (confined < 0 && (taken == 0 || !acts))
        error = obstacle;
    catch_signals(0);
    const bool is_ready =
        confined == 0 && taken == 0 && resolve_workspace(&plan, &error) == 0 &&
        (!request.apply || request_take_workspace(&request, &plan, &intake.record, &error) == 0) &&
        resolve_guards(&plan, &error) == 0;
    records_recover();
    const enum request_end ending =
        is_ready ? request_carry_out(&request, &plan, &intake.record, &error) : REQUEST_FAILED;
    if (request.lock > 0)
        close(request.lock);
    strlist_free(&request.only);
    strlist_free(&request.despite_conflicts);
    if (!acts && ending == REQUEST_REFUSALS)
        return conclude(&intake, REQUEST_DONE, &error) == 0 ? EXIT_DENIED : EXIT_REFUSED;
    return conclude(&intake, ending, &error);
}
