#include "vm/session.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/program.h"
#include "base/units.h"
#include "channel/caller.h"
#include "vm/wake.h"

#define NEVER UINT64_MAX

enum {
    /* Generous, since emulation on a busy host is slow; --timeout is the user's limit. */
    BOOT_MS = 300 * 1000,
    /* For a guest to answer a signal, or to hand over its changes when time has run out. */
    ANSWER_MS = 10 * 1000,
    /* For a dying VM or command to finish what it has to say. */
    LAST_WORDS_MS = 2000,
    /* A shell does not tell a running job that it has moved to the foreground. */
    BACKGROUND_MS = 200,
};

int session_open(struct session *session, struct vm_spec *spec, struct time_limit limit,
                 struct error *error)
{
    const uint64_t now = now_ms();
    session->spec = spec;
    vmm_init(&session->vmm);
    session->greet_by = now + BOOT_MS;
    session->time_limit = limit.timeout ? now + limit.timeout : NEVER;
    session->kill_at = limit.timeout ? session->time_limit + limit.kill_after : NEVER;
    session->give_up_at = limit.timeout ? session->kill_at + ANSWER_MS : NEVER;
    session->answer_by = session->woken_at = NEVER;
    if (child_prepare(&session->signals, error) < 0)
        return -1;
    return vmm_start(&session->vmm, spec, &session->signals, error);
}

void session_close(struct session *session)
{
    struct error ignored;
    terminal_restore(&session->terminal);
    /* A TAP must be free for the next VM, and egressctl would end the process that waits. */
    if (session->spec->snapshot != NULL && session->phase == PHASE_AFTER && !session->died &&
        session->spec->tap.device == NULL)
        vmm_abandon(&session->vmm);
    else
        vmm_stop(&session->vmm, session->died ? LAST_WORDS_MS : 0);
    if (session->connected)
        client_close(&session->client);
    free(session->watch.fds.items);
    /* The SIGPIPE of a write to a reader that had gone. */
    sigset_t own;
    sigemptyset(&own);
    sigaddset(&own, SIGPIPE);
    sigtimedwait(&own, NULL, &(struct timespec){0});
    if (session->signals.signals >= 0 && child_restore_signals(&session->signals, &ignored) == 0)
        close(fd_take(&session->signals.signals));
}

void session_report(const struct session *session, const struct error *failure)
{
    if (*failure->text != '\0' && session->fatal_signal == 0)
        report("%s%s", failure->text, session->died ? "; its console ended with:" : "");
    if (session->died)
        console_report(&session->vmm.console);
}

static bool is_running(const struct session *session, const struct job *job)
{
    return session->phase == PHASE_COMMAND && job != NULL && !job->exited;
}

/* The command leads a session of its own, where SIGTSTP would be discarded. */
static void suspend(struct session *session, struct job *job)
{
    bool running = is_running(session, job);
    if (running) {
        job_signal(job, SIGSTOP, true);
        client_watch(&session->client, &session->watch);
    }
    terminal_restore(&session->terminal);
    stop_self(SIGTSTP);
    session->answer_by = NEVER;
    if (running)
        job_signal(job, SIGCONT, true);
}

static int take_signal(struct session *session, struct job *job,
                       const struct signalfd_siginfo *info, struct error *error)
{
    int number = (int)info->ssi_signo;
    bool running = is_running(session, job);
    bool from_terminal = info->ssi_code == SI_KERNEL;
    if (number == SIGCHLD || number == SIGURG || (pid_t)info->ssi_pid == getpid() ||
        caller_ignores(number))
        return 0;
    if (number == SIGTSTP) {
        suspend(session, job);
        return 0;
    }
    if (number == SIGWINCH || number == SIGCONT) {
        if (running && session->has_terminal)
            job_resize(job, terminal_size());
        else if (running)
            job_signal(job, number, from_terminal);
        return 0;
    }
    session->signals.interrupted |= number == SIGINT && from_terminal;
    if (!running) {
        session->fatal_signal = number;
        return fail(error, "interrupted");
    }
    job_signal(job, number, from_terminal);
    session->answer_by = MIN(session->answer_by, now_ms() + ANSWER_MS);
    session->last_signal = number;
    return 0;
}

static int keep_time(struct session *session, struct job *job, struct error *error)
{
    const uint64_t now = now_ms();
    bool running = is_running(session, job);
    if (now >= session->time_limit) {
        session->time_limit = NEVER;
        session->timed_out = running;
        if (running)
            job_signal(job, SIGTERM, true);
        else if (session->phase == PHASE_BEFORE)
            session->give_up_at = now;
    } else if (now >= session->kill_at) {
        session->kill_at = NEVER;
        if (running && job->unanswered > 0)
            session->give_up_at = now;
        else if (running)
            job_signal(job, SIGKILL, true);
    }
    if (now >= session->give_up_at) {
        session->timed_out = true;
        return fail(error, "stopped the VM at the time limit");
    }

    if (session->connected && session->client.greeted)
        session->greet_by = NEVER;
    if (now < session->greet_by)
        return 0;
    session->died = true;
    return fail(error, "the VM did not come up in %d s", BOOT_MS / 1000);
}

/* A signal ends the session if the guest is deaf, or if only a stalled reader outlives it. */
static int await_answer(struct session *session, const struct job *job, struct error *error)
{
    const uint64_t now = now_ms();
    if (job != NULL && job->exited && job->ending == ENDING_SIGNAL &&
        job->code == session->last_signal)
        session->answer_by = MIN(session->answer_by, now + LAST_WORDS_MS);
    else if (!is_running(session, job) || job->unanswered == 0)
        session->answer_by = NEVER;
    if (now < session->answer_by)
        return 0;
    session->fatal_signal = session->last_signal;
    return fail(error, "interrupted");
}

static int sleep_time(const struct session *session, const struct job *job)
{
    const uint64_t now = now_ms();
    uint64_t next = MIN(MIN(session->greet_by, session->time_limit),
                        MIN(MIN(session->kill_at, session->give_up_at), session->answer_by));
    if (job != NULL && job->input.paused)
        next = MIN(next, now + BACKGROUND_MS);
    return next <= now ? 0 : (int)MIN(next - now, INT_MAX);
}

/* In the background, touching the terminal would stop a command that never meant to read it. */
static void mind_terminal(struct session *session, struct job *job)
{
    if (!is_running(session, job))
        return;
    job->input.paused = terminal_in_background();
    if (session->has_terminal && !job->input.paused)
        terminal_make_raw(&session->terminal);
}

static int connect_guest(struct session *session, struct error *error)
{
    int fd = vmm_connect(&session->vmm, error);
    if (fd < 0)
        return -1;
    client_open(&session->client, fd);
    session->client.greeted = session->vmm.has_greeted;
    session->connected = true;
    if (session->spec->snapshot == NULL || session->vmm.has_greeted)
        return 0;
    session->woken_at = now_ms();
    return wake_send(session->spec, fd, error);
}

static int turn(struct session *session, struct job *job, struct error *error)
{
    struct watch *watch = &session->watch;
    struct vmm *vmm = &session->vmm;
    mind_terminal(session, job);
    watch_clear(watch);
    watch_add(watch, session->signals.signals, POLLIN);
    watch_add(watch, vmm->console.fd, POLLIN);
    watch_add(watch, vmm->doorbell, POLLIN);
    if (session->connected)
        client_watch(&session->client, watch);
    const int longest = monitor_watch(&vmm->monitor, watch);
    watch_wait(watch, MIN(longest, sleep_time(session, job)));

    if (watch_ready(watch, vmm->console.fd, POLLIN)) {
        console_read(&vmm->console);
        session->died |= console_says_halted(&vmm->console);
    }
    if (monitor_step(&vmm->monitor, watch, error) < 0) {
        session->died = true;
        return -1;
    }
    if (session->connected) {
        if (client_step(&session->client, watch, error) < 0)
            return -1;
    } else if (watch_ready(watch, vmm->doorbell, POLLIN)) {
        if (connect_guest(session, error) < 0)
            return -1;
    }
    session->died |= session->connected ? session->client.channel.closed : vmm->console.fd < 0;

    struct signalfd_siginfo info;
    if (watch_ready(watch, session->signals.signals, POLLIN) &&
        read(session->signals.signals, &info, sizeof(info)) == sizeof(info) &&
        take_signal(session, job, &info, error) < 0)
        return -1;
    return await_answer(session, job, error) < 0 ? -1 : keep_time(session, job, error);
}

int session_await_guest(struct session *session, struct error *error)
{
    struct vmm *vmm = &session->vmm;
    while (!session->client.greeted || !monitor_is_done(&vmm->monitor)) {
        if (session->died)
            return fail(error, "the VM did not come up");
        if (!session->connected && vmm->has_greeted && monitor_is_done(&vmm->monitor)
                ? connect_guest(session, error) < 0
                : turn(session, NULL, error) < 0)
            return -1;
    }
    session->is_set_up = vmm->pool >= 0 || (session->woken_at != NEVER &&
                                            now_ms() - session->woken_at < WAKE_LATE_MS);
    if (session->spec->snapshot == NULL || vmm->pool >= 0)
        return 0;
    monitor_close(&vmm->monitor);
    /* The VMM found the memory by its path, and the rest came from the directory that was open. */
    return snapshot_check_in_place(session->spec->snapshot, error);
}

int session_save(struct session *session, struct error *error)
{
    vmm_save(&session->vmm, session->spec);
    while (!monitor_is_done(&session->vmm.monitor)) {
        if (session->died)
            return fail(error, "the VM died while it was saved");
        if (turn(session, NULL, error) < 0)
            return fail_prefix(error, "cannot save the VM");
    }
    return 0;
}

int session_await_job(struct session *session, struct job *job, struct error *error)
{
    /* What a dying guest managed to say is still the user's. */
    while (!job_flushed(job) || !(job_complete(job) || session->died)) {
        if (turn(session, job, error) < 0)
            return -1;
    }
    return job_complete(job) ? 0 : fail(error, "the VM died");
}
