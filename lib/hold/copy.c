#include "hold/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/chain.h"
#include "base/file.h"
#include "base/privilege.h"
#include "base/program.h"
#include "changes/clock.h"
#include "changes/handover.h"
#include "channel/caller.h"
#include "channel/edits.h"
#include "channel/ending.h"
#include "channel/request.h"

enum {
    /* A scan's exit status, beside 0 for a new ledger. */
    SCAN_SAME = 1,
    /* Only the end marker. */
    EMPTY_LAYER = 1024,
};

struct sieve {
    const struct copy *copy;
    /* They change with every command, and are none of its business. */
    struct strlist events;
    /* An untracked file that the host has just made is not among the holder's guards. */
    struct guards fresh;
    bool resolved;
    bool failed;
    struct error error;
};

static bool admit(void *context, const struct walk_entry *entry)
{
    struct sieve *sieve = context;
    const struct terms *terms = sieve->copy->terms;
    const bool is_directory = S_ISDIR(entry->status.st_mode);
    if ((sieve->copy->own != NULL && strlist_has(sieve->copy->own, entry->path)) ||
        strlist_has(&sieve->events, entry->path) ||
        guards_judge(terms->guards, entry->path, is_directory) == GUARD_HIDE)
        return false;
    if (!sieve->resolved)
        sieve->failed = guards_resolve(&sieve->fresh, terms->policy, &sieve->error) < 0;
    sieve->resolved = true;
    return !sieve->failed && guards_judge(&sieve->fresh, entry->path, is_directory) != GUARD_HIDE;
}

static int scan_host(const struct copy *copy, bool always, struct error *error)
{
    struct sieve sieve = {copy};
    events_unprotected(&sieve.events);
    const struct edit_scan scan = {copy->terms->workspace, admit, &sieve, copy->next_since};
    AUTO_LEDGER struct ledger ledger = {0};
    int result = ledger_load(&ledger, copy->ledger, false, error) < 0 ? -1
                 : always                                             ? 1
                          : edits_exist(&scan, &ledger, error);
    if (result > 0) {
        /* Whatever is written from here on bears a later time, and is known to be so new. */
        changes_clock();
        guards_free(&sieve.fresh);
        sieve.fresh = (struct guards){0};
        sieve.resolved = false;
        if (edits_write(&scan, &ledger, copy->spool, copy->record, error) < 0)
            result = -1;
    }
    guards_free(&sieve.fresh);
    strlist_free(&sieve.events);
    if (sieve.failed)
        *error = sieve.error;
    if (sieve.failed || result < 0)
        return fail_prefix(error, "cannot look for the host's edits");
    return result > 0 ? 0 : SCAN_SAME;
}

static void drop(int *fd)
{
    cleanup_close(fd);
    *fd = -1;
}

static int open_record(int *fd, struct error *error)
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

static void adopt_ledger(struct copy *copy)
{
    drop(&copy->ledger);
    copy->ledger = fd_take(&copy->record);
    copy->since = copy->next_since;
}

int copy_open(struct copy *copy, struct error *error)
{
    copy->ledger = copy->spool = copy->record = copy->errand.output = copy->errand.errors = -1;
    copy->next_since = changes_nanoseconds(CLOCK_REALTIME);
    if (open_record(&copy->ledger, error) < 0 || open_record(&copy->record, error) < 0 ||
        scan_host(copy, true, error) < 0)
        return -1;
    adopt_ledger(copy);
    return 0;
}

static void end_errand(struct copy *copy)
{
    copy->phase = COPY_IDLE;
    drop(&copy->spool);
    drop(&copy->record);
    copy_disown(copy);
}

void copy_close(struct copy *copy)
{
    /* cordon-changes stops only where nothing is lost. */
    if (copy->worker > 0) {
        kill(copy->worker, copy->phase == COPY_JUDGING ? SIGTERM : SIGKILL);
        waitpid(copy->worker, NULL, 0);
    }
    end_errand(copy);
    drop(&copy->ledger);
}

void copy_disown(struct copy *copy)
{
    free((char *)copy->errand.changes);
    copy->errand.changes = NULL;
    copy->errand.apply = false;
    drop(&copy->errand.output);
    drop(&copy->errand.errors);
    /* The agent must not keep a stream of one who has left, nor fail for want of it. */
    if (copy->job != NULL) {
        struct receiver *errors = &copy->job->output[1];
        drop(&errors->fd);
        errors->fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
        errors->manner = MANNER_PLAIN;
    }
}

static int start_worker(struct copy *copy, int (*work)(struct copy *, struct error *),
                        struct error *error)
{
    copy->worker = fork();
    if (copy->worker != 0)
        return copy->worker < 0 ? fail_errno(error, "cannot start a process") : 0;
    if (copy->errand.output >= 0)
        dup2(copy->errand.output, STDOUT_FILENO);
    if (copy->errand.errors >= 0)
        dup2(copy->errand.errors, STDERR_FILENO);
    /* The terminal may be one where the holder is in the background. */
    signal(SIGTTOU, SIG_IGN);
    const int status = child_enter(copy->signals, error) < 0 ? -1 : work(copy, error);
    _exit(status < 0 ? refuse(error) : status);
}

static void start_job(struct copy *copy, const char *action, const char *flag, int input,
                      int output)
{
    struct text request = {0};
    request_add(&request, "action", action);
    request_add(&request, "path", copy->terms->workspace);
    if (copy->terms->user != NULL)
        request_add(&request, "user", copy->terms->user);
    if (flag != NULL)
        request_add(&request, flag, "");
    const int fds[] = {caller_stream(input), caller_stream(output),
                       caller_stream(copy->errand.errors)};
    copy->job = client_start(copy->client, &request, fds);
    copy->job->output[0].allowance = copy->limit;
}

static int scan(struct copy *copy, struct error *error)
{
    if (copy->is_replica && privilege_drop(error) < 0)
        return -1;
    return scan_host(copy, copy->applied, error);
}

static int begin_scan(struct copy *copy, struct error *error)
{
    copy->phase = COPY_SCANNING;
    copy->next_since = changes_nanoseconds(CLOCK_REALTIME);
    if (open_spool(copy, error) < 0 || open_record(&copy->record, error) < 0)
        return -1;
    return start_worker(copy, scan, error);
}

static int after_scan(struct copy *copy, int status, struct error *error)
{
    if (status == SCAN_SAME)
        return 1;
    if (status != 0)
        return status == EXIT_REFUSED ? fail(error, "%s", "")
                                      : fail(error, "the search for the host's edits was killed");
    if (lseek(copy->spool, 0, SEEK_END) == 0 && !copy->applied) {
        adopt_ledger(copy);
        return 1;
    }
    lseek(copy->spool, 0, SEEK_SET);
    copy->phase = COPY_UPDATING;
    start_job(copy, "update", copy->applied ? "applied" : NULL, copy->spool, -1);
    return 0;
}

static int judge(struct copy *copy, struct error *error)
{
    AUTO_STRLIST struct strlist words = {0};
    handover_words(&(struct handover){copy->terms->policy, copy->terms->workspace, copy->own,
                                      copy->since, copy->errand.changes, copy->errand.apply},
                   &words);
    if (copy->errand.apply)
        strlist_adopt(&words, str_format("--receipt=%d", copy->record));
    AUTO_FREE char *program = chain_find(words.items[0], error);
    if (program == NULL || events_hand_on(true, error) < 0)
        return -1;
    if (fcntl(copy->record, F_SETFD, 0) == 0 && dup2(copy->spool, STDIN_FILENO) == STDIN_FILENO)
        execv(program, words.items);
    return fail_errno(error, "cannot execute %s", program);
}

static int after_get(struct copy *copy, struct error *error)
{
    if (copy->errand.changes == NULL &&
        (!copy->errand.apply || lseek(copy->spool, 0, SEEK_END) == EMPTY_LAYER))
        return 1;
    lseek(copy->spool, 0, SEEK_SET);
    copy->phase = COPY_JUDGING;
    return open_record(&copy->record, error) < 0 ? -1 : start_worker(copy, judge, error);
}

/* What was refused has been reported and kept, and would only be refused again. */
static int after_judge(struct copy *copy, int status, struct error *error)
{
    if (status > EXIT_SIGNAL_BASE)
        return fail(error, "signal %d ended cordon-changes", status - EXIT_SIGNAL_BASE);
    copy->failed = status != 0;
    AUTO_TEXT struct text receipt = {0};
    if (lseek(copy->record, 0, SEEK_SET) < 0 ||
        read_all(copy->record, SIZE_MAX / 2, &receipt) < 0 ||
        lseek(copy->ledger, 0, SEEK_END) < 0 ||
        write_all(copy->ledger, receipt.data, receipt.length) < 0)
        return fail_errno(error, "cannot record what was applied");
    if (receipt.length == 0)
        return 1;
    copy->applied = true;
    return begin_scan(copy, error);
}

static bool collects(const struct copy *copy)
{
    return copy->errand.apply || copy->errand.changes != NULL;
}

static int begin(struct copy *copy, struct error *error)
{
    if (copy->is_replica && !copy->surveyed) {
        copy->phase = COPY_SURVEYING;
        start_job(copy, "survey", NULL, -1, -1);
        return 0;
    }
    if (!collects(copy))
        return begin_scan(copy, error);
    if (open_spool(copy, error) < 0)
        return -1;
    copy->phase = COPY_GETTING;
    copy->applied = false;
    start_job(copy, "get", copy->errand.last ? "last" : "propose", -1, copy->spool);
    return 0;
}

/* Takes what a step returned: 0 if the errand goes on, 1 if it is done, or -1. */
static void note(struct copy *copy, int result)
{
    copy->failed |= result < 0;
    if (result != 0)
        end_errand(copy);
}

void copy_begin(struct copy *copy, struct errand errand)
{
    copy->errand = errand;
    copy->errand.changes = errand.changes ? str_copy(errand.changes) : NULL;
    copy->errand.output = caller_stream(errand.output);
    copy->errand.errors = caller_stream(errand.errors);
    copy->failed = false;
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
    if (copy->phase == COPY_GETTING)
        return after_get(copy, error);
    if (copy->phase == COPY_SURVEYING) {
        copy->surveyed = true;
        return begin(copy, error);
    }
    adopt_ledger(copy);
    copy->applied = false;
    return 1;
}

void copy_step(struct copy *copy)
{
    int status;
    if (copy->job != NULL && job_complete(copy->job) && job_flushed(copy->job)) {
        note(copy, after_job(copy, &copy->error));
    } else if (copy->worker > 0 && waitpid(copy->worker, &status, WNOHANG) == copy->worker) {
        copy->worker = 0;
        note(copy, (copy->phase == COPY_SCANNING ? after_scan : after_judge)(
                       copy, exit_status_of(status), &copy->error));
    }
}
