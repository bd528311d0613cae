/* cordon-changes: judges a sandbox's changes to a workspace, and saves or applies them. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/events.h"
#include "base/program.h"
#include "base/units.h"
#include "changes/apply.h"
#include "changes/findings.h"
#include "changes/intake.h"
#include "changes/plan.h"
#include "changes/receipt.h"
#include "policy/invocation.h"
#include "policy/places.h"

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
    RECEIPT,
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
    {RECEIPT, "receipt", "FD", NULL},
    {KEPT, "kept", NULL, "print where unapplied changes are kept"},
    {0},
};

struct request {
    struct origin origin;
    uint64_t since;
    bool force;
    bool list;
    bool apply;
    bool kept;
    const char *changes;
    /* For a holder: see changes/receipt.h. 0 for none. */
    uint64_t receipt;
    struct change_limits limits;
};

/* How far a run got, which decides what the user is told. */
enum ending {
    DONE,
    FAILED,
    CONFLICTS,
    REFUSALS
};

static volatile sig_atomic_t interrupted;
static const int stop_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};

static int take_option(void *context, int id, const char *value, struct error *error)
{
    struct request *request = context;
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
    case RECEIPT:
        return parse_number(value, 3, INT_MAX, &request->receipt, error);
    case CHANGES:
        request->changes = value;
        return 0;
    default:
        request->force |= id == FORCE;
        request->list |= id == LIST;
        request->apply |= id == APPLY;
        request->kept |= id == KEPT;
        return 0;
    }
}

static int check_request(const struct request *request, char **operands, struct error *error)
{
    const bool has_origin = request->origin.upper != NULL || request->origin.layer != NULL;
    const bool has_action = request->list || request->apply || request->changes != NULL;
    if (*operands != NULL)
        return fail(error, "unexpected argument '%s'; see --help", *operands);
    if (request->kept)
        return has_origin || has_action ? fail(error, "--kept stands alone") : 0;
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
        } else if (value_at(&word, "--receipt") == NULL) {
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
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        struct sigaction before;
        if (sigaction(stop_signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(stop_signals[i], &action, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static int apply(struct change_tree *tree, const struct workspace *workspace,
                 const struct record *record, struct error *error)
{
    struct application job = {tree, workspace, record, record->layer, &interrupted};
    int result = stage_changes(&job, error);
    if (result == 0 && interrupted)
        result = fail(error, "interrupted");
    if (result < 0)
        error_advise(error, "nothing was applied");
    else if ((result = commit_changes(&job, error)) < 0)
        error_advise(error, "only some of the changes were applied");
    cleanup_close(&job.stage);
    return result;
}

static enum ending carry_out(const struct request *request, struct change_tree *tree,
                             const struct workspace *workspace, const struct record *record,
                             struct error *error)
{
    const struct findings planned = findings_count(tree);
    if (request->list)
        findings_list(tree);
    if (request->changes != NULL && tree_save(tree, record->layer, request->changes, error) < 0)
        return FAILED;
    if (!request->apply && request->changes == NULL)
        return planned.refusals + planned.conflicts > 0 ? REFUSALS : DONE;

    const bool applies = request->apply && planned.conflicts == 0 && planned.changes > 0;
    const int result = applies ? apply(tree, workspace, record, error) : 0;
    findings_report(tree);
    if (result < 0)
        return FAILED;
    if (findings_count(tree).conflicts > 0) {
        error_set(error,
                  "%s applied; to overwrite what conflicts, add --force to the command below",
                  applies ? "the other changes were" : "nothing was");
        return CONFLICTS;
    }
    if (request->receipt != 0 && receipt_write(tree, workspace, (int)request->receipt, error) < 0)
        return FAILED;
    error_set(error,
              "%zu of the changes %s refused, and the other %zu %s; tar can extract them all",
              planned.refusals, planned.refusals == 1 ? "was" : "were", planned.changes,
              request->apply ? "applied" : "saved");
    return planned.refusals > 0 ? REFUSALS : DONE;
}

static enum ending judge(const struct request *request, struct policy *policy,
                         const struct record *record, struct error *error)
{
    AUTO_GUARDS struct guards guards = {0};
    const char *path = places_workspace(policy, error);
    if (path == NULL || guards_resolve(&guards, policy, error) < 0)
        return FAILED;
    AUTO_CLOSE int fd = host_enter(AT_FDCWD, path);
    if (fd < 0 || lseek(record->layer, 0, SEEK_SET) < 0) {
        error_set_errno(error, "cannot open %s", fd < 0 ? path : "the layer");
        return FAILED;
    }
    const bool finds_conflicts = !request->force && (request->apply || request->changes == NULL);
    const struct workspace workspace = {fd, path, &guards,
                                        finds_conflicts ? request->since : NO_CONFLICTS};

    AUTO_TREE struct change_tree tree = {0};
    AUTO_FREE struct file_stream *layer = file_stream_new(record->layer);
    if (tree_read(&tree, &layer->stream, &request->limits, error) < 0 ||
        plan_make(&tree, &workspace, record->layer, error) < 0)
        return FAILED;
    return carry_out(request, &tree, &workspace, record, error);
}

/* Keeps whatever has not taken effect, and gives the exit status. */
static int conclude(struct intake *intake, enum ending ending, const struct error *error)
{
    if (ending != DONE)
        refuse(error);
    struct record *records[] = {&intake->holder, &intake->record};
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        if (ending != DONE && records[i]->kept)
            record_announce(records[i], ending != REFUSALS);
        record_end(records[i]);
    }
    return finish_output(ending == DONE ? 0 : intake->stranded ? EXIT_DENIED : EXIT_REFUSED);
}

static int list_kept(void)
{
    AUTO_STRLIST struct strlist paths = {0};
    records_list(&paths);
    vec_each (path, &paths) {
        AUTO_TEXT struct text line = {0};
        text_add_printable(&line, *path);
        puts(line.data);
    }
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
    struct request request = {.since = NO_CONFLICTS, .limits = {UINT64_C(16) << 30, 1000000}};
    if (program_start("cordon-changes", &error) < 0)
        return refuse(&error);
    catch_signals(SA_RESETHAND);

    struct origin origin = {0};
    AUTO_FREE char *command = split_command(argv, &origin);
    AUTO_INVOCATION struct invocation invocation = {0};
    const int parsed =
        invocation_parse(&invocation, FOR_CHANGES, &usage, argc, argv, &request, &error);
    if (parsed == 0)
        return finish_output(0);
    if (parsed > 0 && check_request(&request, invocation.operands, &error) < 0)
        return refuse(&error);
    const struct record blank = record_blank(command, request.limits.bytes);
    struct intake intake = {blank, blank};
    if (parsed < 0 || events_open(invocation.events, &error) < 0) {
        if (origin.upper != NULL || (origin.layer != NULL && str_equal(origin.layer, "-")))
            (void)!intake_begin(&intake, &origin, true, &ignored);
        return conclude(&intake, FAILED, &error);
    }

    const bool acts = request.apply || request.changes != NULL;
    const int taken = request.kept ? 0 : intake_begin(&intake, &request.origin, acts, &error);
    catch_signals(0);
    records_recover();
    if (request.kept)
        return list_kept();
    const enum ending ending =
        taken < 0 ? FAILED : judge(&request, &invocation.policy, &intake.record, &error);
    if (!acts && ending == REFUSALS)
        return conclude(&intake, DONE, &error) == 0 ? EXIT_DENIED : EXIT_REFUSED;
    return conclude(&intake, ending, &error);
}
