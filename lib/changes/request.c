#include "changes/request.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/program.h"
#include "changes/apply.h"
#include "changes/findings.h"
#include "changes/handover.h"
#include "changes/lock.h"
#include "changes/protected.h"
#include "changes/receipt.h"
#include "changes/review.h"

int request_take_workspace(const struct changes_request *request, const struct plan *plan,
                           const struct record *record, struct error *error)
{
    const char *path = plan->places.workspace;
    if (lock_workspace(request->lock, path, request->interrupted, error) < 0)
        return fail_advise(error, "nothing was applied");
    return journals_recover(path, record, error);
}

static int load_baseline(const struct changes_request *request, const struct record *record,
                         struct ledger *baseline, struct error *error)
{
    AUTO_CLOSE int kept = openat(record->directory.fd, RECORD_BASELINE, O_RDONLY | O_CLOEXEC);
    const int fd = request->baseline ? (int)request->baseline : kept;
    return fd < 0 ? 0 : ledger_load(baseline, fd, error);
}

/* Stores the records that the review used, so that a later apply finds the same conflicts. */
static void keep_baseline(const struct ledger *baseline, const struct record *record)
{
    struct error ignored;
    AUTO_TEXT struct text records = {0};
    vec_each (known, &baseline->known) {
        if (known->marked)
            ledger_note(&records, known->path, &known->stamp);
    }
    (void)!file_replace(record->directory.fd, RECORD_BASELINE, text_string(&records),
                        records.length, &ignored);
}

static enum journal_end apply(struct application *job, struct error *error)
{
    struct record superseded = record_blank(NULL, UINT64_MAX);
    enum journal_end end = JOURNAL_UNDONE;
    if (stage_changes(job, error) == 0 && superseded_save(job, &superseded, error) == 0) {
        if (*job->interrupted)
            error_set(error, "interrupted");
        else
            end = commit_changes(job, error);
    }
    if (end == JOURNAL_DONE) {
        times_apply(job);
        indexes_restat(job);
    }
    if (end == JOURNAL_UNDONE)
        error_advise(error, "nothing was applied");
    if (superseded.kept && (end == JOURNAL_DONE || end == JOURNAL_STUCK))
        record_announce_as(&superseded, "warning: a command that was running already may not have "
                                        "seen some edits that this replaces; the host's files are");
    record_end(&superseded);
    cleanup_close(&job->stage);
    return end;
}

static void tell_dropped(const struct changes_request *request, struct findings kept)
{
    const bool matches = kept.changes + kept.conflicts + kept.refusals > 0;
    handover_tell_dropped(request->changes, matches ? ", apart from those that --keep names"
                                                    : "; --keep matches none of them");
}

/* After a conflict: applies what is wanted all the same, and says in the error how things stand. */
static enum request_end salvage(const struct changes_request *request, struct application job,
                                struct error *error)
{
    review_narrow(job.tree, job.workspace, &request->despite_conflicts, true);
    const bool has_any = findings_count(job.tree).changes > 0;
    /* Finishing this after a kill would remove the record, which has all the other changes. */
    job.may_finish = false;
    const enum journal_end end = has_any ? apply(&job, error) : JOURNAL_CONFLICT;
    if (end == JOURNAL_STUCK)
        return REQUEST_FAILED;
    if (end == JOURNAL_UNDONE)
        report("cannot bring back what --keep names: %s", error->text);
    error_set(error, "%s; to overwrite what conflicts, add --force to the command below",
              end == JOURNAL_DONE ? "only what --keep names was applied" : "nothing was applied");
    return REQUEST_CONFLICTS;
}

static enum request_end act(const struct changes_request *request, struct change_tree *tree,
                            const struct workspace *workspace, const struct record *record,
                            struct error *error)
{
    if (request->changes != NULL && tree_save(tree, record->layer, request->draft, error) < 0)
        return REQUEST_FAILED;
    if (request->only.count > 0)
        review_narrow(tree, workspace, &request->only, false);
    const struct findings planned = findings_count(tree);
    if (request->command_failed)
        tell_dropped(request, planned);
    if (request->list)
        findings_list(tree);
    if (!request->apply && request->changes == NULL)
        return planned.refusals + planned.conflicts > 0 ? REQUEST_REFUSALS : REQUEST_DONE;

    struct application job = {
        tree, workspace, record, record->layer, request->interrupted, planned.refusals == 0,
    };
    const bool applies = request->apply && planned.conflicts == 0;
    if (applies && planned.changes == 0)
        times_apply(&job);
    const enum journal_end end = applies && planned.changes > 0 ? apply(&job, error) : JOURNAL_DONE;
    findings_report(tree);
    const bool conflicts = findings_count(tree).conflicts > 0;
    if (end == JOURNAL_STUCK || (!conflicts && end != JOURNAL_DONE))
        return REQUEST_FAILED;
    if (request->receipt != 0 &&
        receipt_write(tree, workspace, !conflicts, (int)request->receipt, error) < 0)
        return REQUEST_FAILED;
    if (conflicts)
        return salvage(request, job, error);
    /* After the receipt, so that a holder takes a marked index for an edit of the host's. */
    protected_conclude(tree, workspace, record->layer, request->apply);
    error_set(error,
              "%zu of the changes %s refused, and the other %zu %s; tar can extract them all",
              planned.refusals, planned.refusals == 1 ? "was" : "were", planned.changes,
              request->apply ? "applied" : "saved");
    return planned.refusals > 0 ? REQUEST_REFUSALS : REQUEST_DONE;
}

enum request_end request_carry_out(const struct changes_request *request, const struct plan *plan,
                                   const struct record *record, struct error *error)
{
    AUTO_GUARDS struct guards guards = {0};
    const char *path = plan->places.workspace;
    if (guards_open(&guards, plan, error) < 0 ||
        wall_raise_inner(request->wall, plan, &guards, error) < 0)
        return REQUEST_FAILED;
    AUTO_CLOSE int fd = host_enter(AT_FDCWD, path);
    if (fd < 0 || lseek(record->layer, 0, SEEK_SET) < 0) {
        error_set_errno(error, "cannot open %s", fd < 0 ? path : "the layer");
        return REQUEST_FAILED;
    }
    const bool finds_conflicts = !request->force && (request->apply || request->changes == NULL);
    AUTO_LEDGER struct ledger baseline = {0};
    __attribute__((cleanup(judge_close))) struct judge judge = {&guards, wall_connect_history,
                                                                request->wall};
    const struct workspace workspace = {
        .fd = fd,
        .path = path,
        .guards = &guards,
        .since = finds_conflicts ? request->since : NO_CONFLICTS,
        .judge = &judge,
        .baseline = &baseline,
        .others_since = request->others_since,
    };

    AUTO_TREE struct change_tree tree = {0};
    AUTO_FREE struct file_stream *layer = file_stream_new(record->layer);
    if ((finds_conflicts && load_baseline(request, record, &baseline, error) < 0) ||
        tree_read(&tree, &layer->stream, &request->limits, error) < 0 ||
        review_make(&tree, &workspace, record->layer, error) < 0)
        return REQUEST_FAILED;
    if (request->apply && request->baseline != 0)
        keep_baseline(&baseline, record);
    return act(request, &tree, &workspace, record, error);
}
