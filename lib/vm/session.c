#include "vm/session.h"

#include <sys/param.h>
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
    FINAL_OUTPUT_MS = 2000,
    /* A shell does not tell a running job that it has moved to the foreground. */
    BACKGROUND_MS = 200,
};

int session_open(struct session *session, struct vm_spec *spec, struct time_limit limit,
                 struct error *error)
{
    const uint64_t now = now_ms();
    session->spec = spec;
    vmm_init(&session->vmm);
    session->hello_by = now + BOOT_MS;
    session->deadline = deadline_start(now, limit.timeout, limit.kill_after);
    session->give_up_at =
        limit.timeout ? now + limit.timeout + limit.kill_after + ANSWER_MS : NEVER;
    session->answer_by = session->saved_by = session->woken_at = NEVER;
    if (child_prepare(&session->signals, error) < 0)
        return -1;
    return vmm_start(&session->vmm, spec, &session->signals, error);
}

/*
 * A snapshot's files must have no writer left. A TAP must be free for the next VM, and egressctl
 * would kill the process that was left to wait.
 */
static bool must_await_end(const struct vm_spec *spec)
{
    return spec->saved || spec->layer == LAYER_WRITTEN || spec->tap.device != NULL;
}

void session_close(struct session *session)
{
    struct error ignored;
    terminal_restore(&session->terminal);
    if (session->phase == PHASE_AFTER && !session->died && !must_await_end(session->spec))
        vmm_abandon(&session->vmm);
    else
        vmm_stop(&session->vmm, session->died ? FINAL_OUTPUT_MS : 0);
    if (session->connected)
        client_close(&session->client);
    watch_free(&session->watch);
    /* A write to a reader that had gone left a SIGPIPE pending, which would kill once unblocked. */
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

struct recipient {
    struct session *session;
    /* Or NULL. */
    struct job *job;
};

/* A signal that has no command to go to becomes the session's fatal_signal. */
static void deliver(void *context, struct caught signal)
{
    const struct recipient *recipient = context;
    struct session *session = recipient->session;
    struct job *job = recipient->job;
    const int number = signal.number;
    const bool running = is_running(session, job);
    if (number == SIGCHLD || number == SIGURG || caller_ignores(number))
        return;
    if (number == SIGTSTP) {
        suspend(session, job);
        return;
    }
    if (number == SIGWINCH || number == SIGCONT) {
        if (running && session->has_terminal)
            job_resize(job, terminal_size());
        else if (running)
            job_signal(job, number, signal.from_terminal);
        return;
    }
    session->signals.interrupted |= number == SIGINT && signal.from_terminal;
    if (session->saved_by != NEVER) {
        session->postponed_signal = number;
        session->saved_by = MIN(session->saved_by, now_ms() + ANSWER_MS);
        return;
    }
    if (!running) {
        session->fatal_signal = number;
        return;
    }
    job_signal(job, number, signal.from_terminal);
    session->answer_by = MIN(session->answer_by, now_ms() + ANSWER_MS);
    session->last_signal = number;
}

static int keep_time(struct session *session, struct job *job, struct error *error)
{
    const uint64_t now = now_ms();
    bool running = is_running(session, job);
    const int due = deadline_step(&session->deadline, now);
    if (due == SIGTERM) {
        session->timed_out = running;
        if (running)
            job_signal(job, SIGTERM, true);
        else if (session->phase == PHASE_BEFORE)
            session->give_up_at = now;
    } else if (due == SIGKILL) {
        if (running && job->unanswered > 0)
            session->give_up_at = now;
        else if (running)
            job_signal(job, SIGKILL, true);
    }
    /* Handing the changes over may take any time, as long as they keep coming. */
    if (session->phase == PHASE_AFTER && job != NULL &&
        job->output[0].allowance != session->last_allowance) {
        session->last_allowance = job->output[0].allowance;
        session->give_up_at = MAX(session->give_up_at, now + ANSWER_MS);
    }
    if (now >= session->give_up_at) {
        session->timed_out = true;
        return fail(error, "stopped the VM at the time limit");
    }

    if (now >= session->saved_by)
        return fail(error, "the VM does not answer");
    if (session->connected && session->client.greeted)
        session->hello_by = NEVER;
    if (now < session->hello_by)
        return 0;
    session->died = true;
    return fail(error, "the VM did not come up in %d s", BOOT_MS / 1000);
}

/*
 * A forwarded signal ends the session if the guest does not acknowledge it, or if it has killed the
 * command and only output for a stalled reader is left.
 */
static int await_answer(struct session *session, const struct job *job, struct error *error)
{
    const uint64_t now = now_ms();
    if (job != NULL && job->exited && job->ending == ENDING_SIGNAL &&
        job->code == session->last_signal)
        session->answer_by = MIN(session->answer_by, now + FINAL_OUTPUT_MS);
    else if (!is_running(session, job) || job->unanswered == 0)
        session->answer_by = NEVER;
    if (now < session->answer_by)
        return 0;
    session->fatal_signal = session->last_signal;
    return fail(error, "interrupted");
}

static void watch_times(struct session *session, const struct job *job)
{
    struct watch *watch = &session->watch;
    watch_until(watch, session->hello_by);
    watch_until(watch, session->saved_by);
    watch_until(watch, session->deadline.at_ms);
    watch_until(watch, session->give_up_at);
    watch_until(watch, session->answer_by);
    if (job != NULL && job->input.paused)
        watch_until(watch, now_ms() + BACKGROUND_MS);
}

/* In the background, touching the terminal would stop a command that never meant to read it. */
static void update_terminal(struct session *session, struct job *job)
{
    if (!is_running(session, job))
        return;
    job->input.paused = terminal_in_background();
    if (session->has_terminal && !job->input.paused)
        terminal_make_raw(&session->terminal);
}

static int connect_guest(struct session *session, struct error *error)
{
    int fd = vmm_connect(&session->vmm, session->spec, error);
    if (fd < 0)
        return -1;
    client_open(&session->client, fd);
    session->client.greeted = session->vmm.said_hello;
    session->connected = true;
    if ((session->spec->snapshot == NULL && !session->is_resumed) || session->vmm.said_hello)
        return 0;
    session->woken_at = now_ms();
    return wake_send(session->spec, session->is_resumed, fd, error);
}

static int turn(struct session *session, struct job *job, struct error *error)
{
    struct watch *watch = &session->watch;
    struct vmm *vmm = &session->vmm;
    update_terminal(session, job);
    watch_clear(watch);
    watch_add(watch, session->signals.signals, POLLIN);
    watch_add(watch, vmm->console.fd, POLLIN);
    if (session->connected)
        client_watch(&session->client, watch);
    else
        watch_add(watch, vmm->guest_socket, POLLIN);
    watch_times(session, job);
    watch_wait(watch, monitor_watch(&vmm->monitor, watch));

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
    } else if (watch_ready(watch, vmm->guest_socket, POLLIN)) {
        if (connect_guest(session, error) < 0)
            return -1;
    }
    session->died |= session->connected ? session->client.channel.closed : vmm->console.fd < 0;

    if (watch_ready(watch, session->signals.signals, POLLIN))
        relay_one(session->signals.signals, deliver,
                  &(struct recipient){.session = session, .job = job});
    if (session->fatal_signal != 0)
        return fail(error, "interrupted");
    return await_answer(session, job, error) < 0 ? -1 : keep_time(session, job, error);
}

static int await_hello(struct session *session, struct error *error)
{
    struct vmm *vmm = &session->vmm;
    while (!session->client.greeted || !monitor_is_done(&vmm->monitor)) {
        if (session->died)
            return fail(error, "the VM did not come up");
        if (!session->connected && vmm->said_hello && monitor_is_done(&vmm->monitor)
                ? connect_guest(session, error) < 0
                : turn(session, NULL, error) < 0)
            return -1;
    }
    session->is_set_up = session->woken_at != NEVER && now_ms() - session->woken_at < WAKE_LATE_MS;
    return 0;
}

int session_await_guest(struct session *session, struct error *error)
{
    const struct vm_spec *spec = session->spec;
    if (await_hello(session, error) < 0)
        return -1;
    /* A pool has done all but the network. */
    if (session->vmm.pool >= 0)
        session->is_set_up = spec->tap.device == NULL;
    if (spec->snapshot == NULL || session->vmm.pool >= 0)
        return 0;
    if (!spec->saved)
        monitor_close(&session->vmm.monitor);
    /* The VMM found the memory by its path, and the rest came from the directory that was open. */
    return snapshot_check_in_place(session->spec->snapshot, error);
}

int session_save(struct session *session, struct error *error)
{
    if (vmm_save(&session->vmm, session->spec, error) < 0)
        return -1;
    while (!monitor_is_done(&session->vmm.monitor)) {
        if (session->died)
            return fail(error, "the VM died while it was saved");
        if (turn(session, NULL, error) < 0)
            return fail_prefix(error, "cannot save the VM");
    }
    return 0;
}

int session_resume(struct session *session, struct error *error)
{
    session->is_resumed = true;
    session->woken_at = NEVER;
    if (!vmm_resume(&session->vmm, session->spec)) {
        client_close(&session->client);
        session->connected = session->client.greeted = false;
    }
    return await_hello(session, error);
}

void session_postpone_signals(struct session *session)
{
    session->saved_by = now_ms() + BOOT_MS;
}

int session_allow_signals(struct session *session)
{
    const int signal = session->postponed_signal;
    session->postponed_signal = 0;
    session->saved_by = NEVER;
    return signal;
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
