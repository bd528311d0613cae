#include "hold/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/privilege.h"
#include "base/program.h"
#include "base/units.h"
#include "changes/handover.h"
#include "channel/caller.h"
#include "channel/ending.h"
#include "channel/ledger.h"
#include "channel/request.h"
#include "hold/scan.h"

enum {
    /* Only the end marker. */
    EMPTY_LAYER = 1024,
    MOST_WARNINGS = 1 << 20,
    /* For cordon-changes to stop where it is best. After a kill, the next run puts things right. */
    STOP_MS = 10000,
};

/* What the functions that move a sync on give, beside -1. */
enum {
    GOES_ON,
    ENDED
};

static void drop(int *fd)
{
    cleanup_close(fd);
    *fd = -1;
}

static int open_records(int *fd, struct error *error)
{
    drop(fd);
    *fd = memfd_create("ledger", MFD_CLOEXEC);
    return *fd < 0 ? fail_errno(error, "cannot make a file in memory") : 0;
}

static int open_spool(struct copy *copy, struct error *error)
{
    drop(&copy->spool);
    return copy->spool = spool_open(error);
}

int copy_open(struct copy *copy, int ledger, struct error *error)
{
    copy->ledger = copy->spool = copy->records = copy->request.output = copy->request.errors = -1;
    copy->notifier = notifier_open(memfd_create("notifier", MFD_CLOEXEC));
    vec_each (glob, &copy->terms->plan->keeps)
        strlist_add(&copy->keeps, *glob);
    if (open_records(&copy->ledger, error) < 0)
        return -1;
    return ledger < 0 ? scan_host(copy, -1, copy->ledger, error)
                      : ledger_append_file(copy->ledger, ledger, error);
}

int copy_describe_replica(struct copy *copy, const struct text *records, struct error *error)
{
    return open_records(&copy->records, error) < 0 ? -1
                                                   : ledger_append(copy->records, records, error);
}

static void end_sync(struct copy *copy)
{
    copy->phase = COPY_IDLE;
    drop(&copy->spool);
    drop(&copy->records);
    drop(&copy->request.output);
    drop(&copy->request.errors);
    copy_disown(copy);
}

void copy_close(struct copy *copy)
{
    if (copy->worker > 0) {
        kill(copy->worker, copy->phase == COPY_JUDGING ? SIGTERM : SIGKILL);
        for (const uint64_t start = now_ms(); waitpid(copy->worker, NULL, WNOHANG) == 0;
             usleep(1000)) {
            if (now_ms() - start > STOP_MS)
                kill(copy->worker, SIGKILL);
        }
    }
    end_sync(copy);
    drop(&copy->ledger);
    notifier_close(&copy->notifier);
    strlist_free(&copy->keeps);
}

void copy_disown(struct copy *copy)
{
    copy->request.changes = NULL;
    copy->request.apply = copy->request.probes = false;
    strlist_free(&copy->request_keeps);
    copy->request_keeps = (struct strlist){0};
}

static int start_worker(struct copy *copy, int (*work)(struct copy *, struct error *),
                        struct error *error)
{
    copy->worker = fork();
    if (copy->worker != 0)
        return copy->worker < 0 ? fail_errno(error, "cannot start a process") : GOES_ON;
    if (copy->request.output >= 0)
        dup2(copy->request.output, STDOUT_FILENO);
    if (copy->request.errors >= 0)
        dup2(copy->request.errors, STDERR_FILENO);
    const int status = child_enter(copy->signals, error) < 0 ? -1 : work(copy, error);
    _exit(status < 0 ? refuse(error) : status);
}

static struct text describe(const struct copy *copy, const char *action, const char *flag)
{
    struct text request = {0};
    request_add(&request, "action", action);
    request_add(&request, "path", copy->terms->workspace);
    if (copy->terms->user != NULL)
        request_add(&request, "user", copy->terms->user);
    if (flag != NULL)
        request_add(&request, flag, "");
    return request;
}

static int start_job(struct copy *copy, struct text request, int input, int output)
{
    const int errors = copy->request.errors < 0 ? STDERR_FILENO : copy->request.errors;
    const int fds[] = {caller_stream(input), caller_stream(output), caller_stream(errors)};
    copy->job = client_start(copy->client, &request, fds);
    copy->job->output[0].allowance = copy->limit;
    copy->job->output[1].allowance = MOST_WARNINGS;
    copy->moved_at = now_ms();
    return GOES_ON;
}

static int scan(struct copy *copy, struct error *error)
{
    /* Undoing half of this copy's own changes would look like the host deleting them. */
    if (handover_settle(copy->terms->plan, error) < 0 ||
        (copy->is_replica && privilege_drop(error) < 0))
        return -1;
    return scan_host(copy, copy->spool, copy->records, error);
}

static int begin_scan(struct copy *copy, struct error *error)
{
    copy->phase = COPY_SCANNING;
    if (open_spool(copy, error) < 0 || open_records(&copy->records, error) < 0)
        return -1;
    return start_worker(copy, scan, error);
}

static int after_update(struct copy *copy, struct error *error)
{
    copy->owes_receipt = false;
    return ledger_append_file(copy->ledger, copy->records, error) < 0 ? -1 : ENDED;
}

static int after_scan(struct copy *copy, int status, struct error *error)
{
    if (status != 0)
        return status == EXIT_REFUSED ? fail(error, "%s", "")
                                      : fail(error, "the search for the host's edits was killed");
    const bool is_empty = lseek(copy->spool, 0, SEEK_END) == 0;
    if (is_empty && !copy->owes_receipt)
        return after_update(copy, error);
    lseek(copy->spool, 0, SEEK_SET);
    copy->phase = COPY_UPDATING;
    struct text request = describe(copy, "update", copy->owes_receipt ? "applied" : NULL);
    if (is_empty)
        request_add(&request, "empty", "");
    if (copy->is_in_use)
        request_add(&request, "in-use", "");
    return start_job(copy, request, copy->spool, -1);
}

static struct handover handover_of(const struct copy *copy, struct baseline *baseline)
{
    return (struct handover){
        .plan = copy->terms->plan,
        .workspace = copy->terms->workspace,
        .own = copy->own,
        .layer = copy->spool,
        .changes = copy->request.changes,
        .apply = copy->request.apply,
        .keeps = &copy->request_keeps,
        .baseline = baseline,
        .others_since = copy->request.others_since,
        .receipt = copy->records,
    };
}

static bool collects(const struct copy *copy)
{
    const struct handover handover = handover_of(copy, NULL);
    return handover_is_wanted(&handover);
}

static int judge(struct copy *copy, struct error *error)
{
    (void)error;
    struct baseline baseline = {copy->ledger, .since = copy->request.since};
    const struct handover handover = handover_of(copy, &baseline);
    return handover_run(&handover, NULL) == 0 ? 0 : EXIT_REFUSED;
}

static int after_get(struct copy *copy, struct error *error)
{
    copy->has_changes = lseek(copy->spool, 0, SEEK_END) != EMPTY_LAYER;
    if (!collects(copy) || copy->phase == COPY_PROBING)
        return ENDED;
    if (copy->request.changes == NULL && !copy->has_changes) {
        copy->applied = copy->request.apply;
        return ENDED;
    }
    lseek(copy->spool, 0, SEEK_SET);
    copy->phase = COPY_JUDGING;
    return open_records(&copy->records, error) < 0 ? -1 : start_worker(copy, judge, error);
}

/* What was refused counts as applied: it has been reported and kept, and would be refused again. */
static int after_judge(struct copy *copy, int status, struct error *error)
{
    if (status > EXIT_SIGNAL_BASE)
        return fail(error, "signal %d ended the write-back", status - EXIT_SIGNAL_BASE);
    copy->failed = status != 0;
    char applied = false;
    AUTO_TEXT struct text receipt = {0};
    if (lseek(copy->records, 0, SEEK_SET) < 0 || read(copy->records, &applied, 1) < 0 ||
        read_all(copy->records, SIZE_MAX / 2, &receipt) < 0)
        return fail_errno(error, "cannot record what was applied");
    if (ledger_append(copy->ledger, &receipt, error) < 0)
        return -1;
    struct cursor records = cursor_over(receipt.data, receipt.length);
    struct stamp stamp;
    for (const char *below; (below = ledger_next(&records, &stamp)) != NULL;) {
        if (stamp.mode != 0 && stamp.inode == 0)
            notifier_recheck(&copy->notifier, below);
    }
    copy->applied = copy->owes_receipt = applied;
    /* Before a command can change them again, the agent must know which files the host has. */
    return applied || copy->request_keeps.count > 0 ? begin_scan(copy, error) : ENDED;
}

static int begin_probe(struct copy *copy, struct error *error)
{
    if (open_spool(copy, error) < 0)
        return -1;
    copy->phase = COPY_PROBING;
    return start_job(copy, describe(copy, "get", "probe"), -1, copy->spool);
}

static int begin(struct copy *copy, struct error *error)
{
    if (copy->is_replica && !copy->surveyed) {
        copy->phase = COPY_SURVEYING;
        lseek(copy->records, 0, SEEK_SET);
        return start_job(copy, describe(copy, "survey", NULL), copy->records, -1);
    }
    if (!collects(copy))
        return (copy->request.probes ? begin_probe : begin_scan)(copy, error);
    if (open_spool(copy, error) < 0)
        return -1;
    copy->phase = COPY_GETTING;
    copy->owes_receipt = false;
    return start_job(copy, describe(copy, "get", copy->request.last ? "last" : "propose"), -1,
                     copy->spool);
}

static void note(struct copy *copy, int result)
{
    /* What `keeps` has brought back may have been all the changes. */
    if (result == ENDED && copy->request.probes && !copy->applied && copy->has_changes &&
        copy->request_keeps.count > 0 && copy->phase != COPY_PROBING)
        result = begin_probe(copy, &copy->error);
    copy->failed |= result < 0;
    if (result != GOES_ON)
        end_sync(copy);
}

void copy_begin(struct copy *copy, struct sync_request request)
{
    copy->request = request;
    for (size_t i = 0; request.keeps != NULL && i < request.keeps->count; i++)
        strlist_add(&copy->request_keeps, request.keeps->items[i]);
    copy->request.output = caller_stream(request.output);
    copy->request.errors = caller_stream(request.errors);
    copy->applied = copy->has_changes = copy->failed = false;
    *copy->error.text = '\0';
    note(copy, begin(copy, &copy->error));
}

static int after_job(struct copy *copy, struct error *error)
{
    const int result = job_check_own(copy->job, error);
    client_forget(copy->client, copy->job);
    copy->job = NULL;
    if (result < 0 && error->code == EFBIG)
        return fail(error, "the changes are over %" PRIu64 " MiB", copy->limit >> 20);
    if (result < 0)
        return -1;
    if (copy->phase == COPY_GETTING || copy->phase == COPY_PROBING)
        return after_get(copy, error);
    if (copy->phase == COPY_UPDATING)
        return after_update(copy, error);
    copy->surveyed = true;
    return begin(copy, error);
}

void copy_step(struct copy *copy)
{
    int status;
    if (copy->job != NULL && job_complete(copy->job) && job_flushed(copy->job)) {
        note(copy, after_job(copy, &copy->error));
    } else if (copy->job != NULL && copy->job->output[0].allowance != copy->progress) {
        copy->progress = copy->job->output[0].allowance;
        copy->moved_at = now_ms();
    } else if (copy->worker > 0 && waitpid(copy->worker, &status, WNOHANG) == copy->worker) {
        copy->worker = 0;
        copy->moved_at = now_ms();
        note(copy, (copy->phase == COPY_SCANNING ? after_scan : after_judge)(
                       copy, exit_status_of(status), &copy->error));
    }
}
