#include "changes/baseline.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file_clock.h"
#include "base/path.h"
#include "base/program.h"
#include "channel/diff.h"

enum {
    /* How long a command waits for the baseline. Files' times lag by up to a tick of the clock. */
    PATIENCE_MS = 30,
    TICK_MS = 10,
    MOST_PINNED = 256,
};

/*
 * Git's index as it was at the start. `git status` replaces the file at any time, so the surveyor
 * may come too late to learn from the path what the command saw.
 */
struct pinned_index {
    char *below;
    int fd;
    struct stamp stamp;
};

typedef VEC(struct pinned_index) pinned_indexes;

static void pin_index(pinned_indexes *pinned, const char *workspace, const char *git_dir)
{
    AUTO_FREE char *path = path_join(git_dir, "index");
    const char *below = path_below(path, workspace);
    if (below == NULL || !is_git_index(below) || pinned->count >= MOST_PINNED)
        return;
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        vec_push(pinned, (struct pinned_index){str_copy(below), fd_take(&fd), stamp_of(&status)});
}

static void unpin_all(pinned_indexes *pinned)
{
    vec_each (index, pinned) {
        free(index->below);
        close(index->fd);
    }
    free(pinned->items);
}

static void note_pinned(const struct pinned_index *index, struct text *records)
{
    AUTO_FREE char *path = str_format("/proc/self/fd/%d", index->fd);
    struct stamp stamp = index->stamp;
    struct stat status;
    stamp.digest = digest_read(AT_FDCWD, path);
    /* Git never writes it in place, but another program may have. */
    if (stamp.digest != 0 && fstat(index->fd, &status) == 0 &&
        stamp_of(&status).modified == stamp.modified)
        ledger_note(records, index->below, &stamp);
}

static int survey(const struct baseline *baseline, const struct diff_scan *scan,
                  const pinned_indexes *pinned, struct error *error)
{
    AUTO_DIFF struct diff diff = {0};
    AUTO_TEXT struct text records = {0};
    if (diff_find(scan, &diff, error) < 0)
        return fail_prefix(error, "cannot look at the workspace");
    diff_note(&diff, 0, &records);
    vec_each (index, pinned)
        note_pinned(index, &records);
    return ledger_append(baseline->fd, &records, error);
}

static int start_surveyor(struct baseline *baseline, const char *workspace,
                          const pinned_indexes *pinned, struct error *error)
{
    const struct diff_scan scan = {
        .root = workspace,
        .ledger = -1,
        .unsure_from =
            clock_nanoseconds(CLOCK_REALTIME) + (PATIENCE_MS - TICK_MS) * UINT64_C(1000000),
    };
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe");
    AUTO_CLOSE int ended = ends[0];
    baseline->surveyor = fork();
    if (baseline->surveyor == 0) {
        /* A signal to the caller's group is for the command. */
        setsid();
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(survey(baseline, &scan, pinned, error) < 0 ? refuse(error) : 0);
    }
    cleanup_close(&ends[1]);
    if (baseline->surveyor < 0)
        return fail_errno(error, "cannot start a process");
    poll(&(struct pollfd){ended, POLLIN}, 1, PATIENCE_MS);
    return 0;
}

static int open_ledger(struct baseline *baseline, struct error *error)
{
    baseline->fd = memfd_create("baseline", MFD_CLOEXEC);
    return baseline->fd < 0 ? fail_errno(error, "cannot make a file in memory") : 0;
}

int baseline_take(struct baseline *baseline, const char *workspace, struct error *error)
{
    const struct diff_scan scan = {.root = workspace, .ledger = -1};
    if (open_ledger(baseline, error) < 0 ||
        survey(baseline, &scan, &(pinned_indexes){0}, error) < 0)
        return -1;
    baseline->since = file_clock_mark();
    return 0;
}

int baseline_start(struct baseline *baseline, const char *workspace, const struct guards *guards,
                   struct error *error)
{
    if (open_ledger(baseline, error) < 0)
        return -1;
    __attribute__((cleanup(unpin_all))) pinned_indexes pinned = {0};
    AUTO_FREE char *own = path_join(workspace, ".git");
    pin_index(&pinned, workspace, own);
    vec_each (repository, &guards->repositories) {
        if (!str_equal(repository->git_dir, own))
            pin_index(&pinned, workspace, repository->git_dir);
    }
    if (start_surveyor(baseline, workspace, &pinned, error) < 0)
        return -1;
    baseline->since = file_clock_mark();
    return 0;
}

void baseline_await(struct baseline *baseline)
{
    if (baseline->surveyor > 0)
        waitpid(baseline->surveyor, NULL, 0);
    baseline->surveyor = 0;
}

void baseline_close(struct baseline *baseline)
{
    if (baseline->surveyor > 0)
        kill(baseline->surveyor, SIGKILL);
    baseline_await(baseline);
    if (baseline->fd > 0)
        close(baseline->fd);
    baseline->fd = 0;
}
