#include "vm/steps.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/program.h"
#include "base/units.h"
#include "channel/caller.h"
#include "channel/ending.h"
#include "channel/request.h"
#include "vm/wake.h"

enum {
    SETUP_TRIES = 3
};

/* Waits for a job of fcinit's own. */
static int finish(struct session *session, struct job *job, struct error *error)
{
    const int result = session_await_job(session, job, error) < 0 ? -1 : job_check_own(job, error);
    client_forget(&session->client, job);
    return result;
}

static struct job *start(struct session *session, struct text *request, int input, int output)
{
    return client_start(&session->client, request,
                        (int[]){input, output, caller_stream(STDERR_FILENO)});
}

int step_setup(struct session *session, struct error *error)
{
    for (int tries = 0; !session->is_set_up && tries < SETUP_TRIES; tries++) {
        const uint64_t began = now_ms();
        AUTO_TEXT struct text request = {0};
        if (wake_describe(session->spec, session->is_resumed, &request, error) < 0 ||
            finish(session, start(session, &request, -1, -1), error) < 0)
            return -1;
        session->is_set_up = now_ms() - began < WAKE_LATE_MS;
    }
    return 0;
}

int step_settle(struct session *session, bool last, struct error *error)
{
    AUTO_CLOSE int answer = memfd_create("answer", MFD_CLOEXEC);
    if (answer < 0)
        return fail_errno(error, "cannot make a file in memory");
    struct text request = {0};
    request_add(&request, "action", "setup");
    request_add(&request, "settle", "");
    if (last)
        request_add(&request, "last", "");
    struct job *job = start(session, &request, -1, caller_stream(answer));
    job->output[0].allowance = 1;
    if (finish(session, job, error) < 0)
        return -1;
    if (lseek(answer, 0, SEEK_END) == 1)
        return 0;
    return fail(error, "this kernel's fcinit is too old for snapshots; remake it with rootfsmk");
}

int step_warm_up(struct session *session, char *const *argv, const char *user, int output,
                 struct error *error)
{
    struct text request = {0};
    request_add(&request, "action", "run");
    for (char *const *word = argv; *word != NULL; word++)
        request_add(&request, "arg", *word);
    if (user != NULL)
        request_add(&request, "user", user);
    request_add(&request, "merge", "");
    request_add_number(&request, "umask", 022);
    struct job *job = client_start(&session->client, &request,
                                   (int[]){-1, output < 0 ? -1 : caller_stream(output), -1});
    enum outcome outcome;
    const int status = session_await_job(session, job, error) < 0 ? -1 : job_status(job, &outcome);
    client_forget(&session->client, job);
    return status;
}

/* Reading a tree can block, so a process of its own does it. Returns the pipe from that. */
static int start_packer(const struct session *session, const struct shares *shares,
                        const char *path, pid_t *packer, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe");
    AUTO_CLOSE int reader = ends[0];
    AUTO_CLOSE int writer = ends[1];
    fcntl(reader, F_SETFL, O_NONBLOCK);
    fcntl(writer, F_SETPIPE_SZ, FRAME_WINDOW);
    *packer = fork();
    if (*packer == 0) {
        close(reader);
        if (child_enter(&session->signals, error) == 0 &&
            shares_pack(shares, path, session->is_plain, writer, error) == 0)
            _exit(0);
        _exit(error->code == EPIPE ? EXIT_REFUSED : refuse(error));
    }
    return *packer < 0 ? fail_errno(error, "cannot start a process") : fd_take(&reader);
}

static int put(struct session *session, const struct shares *shares, const char *path,
               const char *user, struct error *error)
{
    pid_t packer;
    int tree = start_packer(session, shares, path, &packer, error);
    if (tree < 0)
        return -1;

    struct text request = {0};
    request_add(&request, "action", "put");
    request_add(&request, "path", path);
    if (user != NULL)
        request_add(&request, "user", user);
    if (path == shares->workspace)
        request_add(&request, "workspace", "");
    /* The links go with the first tree, apart from those that a tree holds itself. */
    vec_each (step, &shares->grants->steps) {
        if (step->target == NULL || shares->read_only.count == 0 ||
            path != shares->read_only.items[0] || shares_hold(shares, step->path))
            continue;
        request_add(&request, "link", step->path);
        request_add(&request, "target", step->target);
    }
    /* The guest fails unless it has seen the tree's last entry. */
    int result = finish(session, start(session, &request, tree, -1), error);
    kill(packer, SIGKILL);
    waitpid(packer, NULL, 0);
    return result;
}

int step_ask_age(struct session *session, struct error *error)
{
    struct text request = {0};
    request_add(&request, "action", "whole-trees");
    struct job *job = client_start(&session->client, &request, (int[]){-1, -1, -1});
    const int result = session_await_job(session, job, error);
    session->is_plain = job->code != 0;
    client_forget(&session->client, job);
    return result;
}

int step_put(struct session *session, const struct shares *shares, const char *user,
             struct error *error)
{
    vec_each (path, &shares->read_only) {
        if (put(session, shares, *path, user, error) < 0)
            return -1;
    }
    return shares->workspace != NULL && shares->ledger < 0
               ? put(session, shares, shares->workspace, user, error)
               : 0;
}

int step_update(struct session *session, const char *workspace, const char *user, int edits,
                struct error *error)
{
    if (lseek(edits, 0, SEEK_END) == 0)
        return 0;
    lseek(edits, 0, SEEK_SET);
    struct text request = {0};
    request_add(&request, "action", "update");
    request_add(&request, "path", workspace);
    if (user != NULL)
        request_add(&request, "user", user);
    return finish(session, start(session, &request, caller_stream(edits), -1), error);
}

static struct text describe(const struct command *command)
{
    struct text request = {0};
    request_add(&request, "action", "run");
    for (char *const *word = command->argv; *word != NULL; word++)
        request_add(&request, "arg", *word);
    if (command->wants_terminal) {
        AUTO_FREE char *type = str_format("TERM=%s", getenv("TERM") ? getenv("TERM") : "xterm");
        request_add(&request, "env", type);
        request_add_number(&request, "terminal", terminal_size());
    }
    vec_each (variable, &command->variables)
        request_add(&request, "env", *variable);
    if (command->user != NULL)
        request_add(&request, "user", command->user);
    if (command->directory != NULL)
        request_add(&request, "workdir", command->directory);
    if (caller_input_is_unreadable())
        request_add(&request, "unreadable", "");
    if (caller_outputs_meet())
        request_add(&request, "merge", "");
    mode_t mask = umask(0);
    umask(mask);
    request_add_number(&request, "umask", mask);
    return request;
}

int step_run(struct session *session, const struct command *command, enum outcome *outcome,
             struct error *error)
{
    struct text request = describe(command);
    struct job *job =
        start(session, &request, caller_stream(STDIN_FILENO), caller_stream(STDOUT_FILENO));
    session->phase = PHASE_COMMAND;
    session->has_terminal = command->wants_terminal;
    int status = session_await_job(session, job, error) < 0 ? -1 : job_status(job, outcome);
    session->phase = PHASE_AFTER;
    terminal_restore(&session->terminal);
    /* The run goes on, so that the changes can still be saved. */
    if (status >= 0 && job_check_outputs(job, error) < 0) {
        *outcome = OUTCOME_FAILURE;
        status = refuse(error);
    }
    client_forget(&session->client, job);
    return status;
}

int step_get(struct session *session, const char *workspace, uint64_t limit, int spool,
             struct error *error)
{
    struct text request = {0};
    request_add(&request, "action", "get");
    request_add(&request, "path", workspace);
    request_add(&request, "last", "");
    struct job *job = start(session, &request, -1, caller_stream(spool));
    job->output[0].allowance = limit;
    if (finish(session, job, error) < 0) {
        return error->code == EFBIG
                   ? fail(error, "the changes are over %" PRIu64 " MiB; raise --disk", limit >> 20)
                   : -1;
    }
    return lseek(spool, 0, SEEK_SET) < 0 ? fail_errno(error, "cannot read the changes") : 0;
}
