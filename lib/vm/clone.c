#include "vm/clone.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "base/program.h"
#include "base/units.h"
#include "vm/cable.h"
#include "vm/dummy_tap.h"
#include "vm/restore.h"
#include "vm/steps.h"
#include "vm/wall.h"

enum {
    /* A waiting guest's clock drifts. */
    REFRESH_MS = 10 * 60 * 1000,
    LEAP_MS = 100,
};

struct clone {
    struct vm_spec spec;
    struct session session;
    pid_t pool;
    int control;
    int members;
    /* What clock_offset gave when the guest's clock was set. */
    int64_t offset;
};

/* Changes when the host's clock is set, or the host has slept, which no guest notices. */
static int64_t clock_offset(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000 - (int64_t)now_ms();
}

static void take_signal(void *context, struct caught signal)
{
    struct session *session = context;
    if (signal.number == SIGTERM || signal.number == SIGINT || signal.number == SIGHUP)
        session->fatal_signal = signal.number;
}

static bool is_told_to_end(struct session *session)
{
    relay_all(session->signals.signals, take_signal, session);
    return session->fatal_signal != 0;
}

/* Returns 1 when the pool has something to say, and 0 at a signal. */
static int stand_by(struct clone *clone, struct error *error)
{
    struct session *session = &clone->session;
    struct console *console = &session->vmm.console;
    struct watch *watch = &session->watch;
    for (uint64_t refresh_at = now_ms() + REFRESH_MS; !is_told_to_end(session);) {
        if (now_ms() >= refresh_at) {
            clone->offset = clock_offset();
            session->is_set_up = false;
            if (step_setup(session, error) < 0)
                return -1;
            refresh_at = now_ms() + REFRESH_MS;
            continue;
        }
        watch_clear(watch);
        watch_add(watch, clone->control, POLLIN);
        watch_add(watch, session->client.channel.fd, POLLIN);
        watch_add(watch, console->fd, POLLIN);
        watch_add(watch, session->signals.signals, POLLIN);
        watch_until(watch, refresh_at);
        watch_wait(watch, -1);
        if (watch_ready(watch, console->fd, POLLIN))
            console_read(console);
        /* With no job, an honest guest says nothing. */
        session->died =
            watch_ready(watch, session->client.channel.fd, POLLIN) || console_says_halted(console);
        if (session->died)
            return fail(error, "a waiting VM died");
        if (llabs(clock_offset() - clone->offset) > LEAP_MS)
            refresh_at = 0;
        else if (watch_ready(watch, clone->control, POLLIN))
            return 1;
    }
    return 0;
}

/* Until the caller hangs up. */
static void carry_frames(struct session *session, int caller)
{
    AUTO_WATCH struct watch watch = {0};
    AUTO_CLOSE int tap = -1;
    const int cable = session->vmm.cable;
    while (!is_told_to_end(session)) {
        watch_clear(&watch);
        watch_add(&watch, caller, POLLIN);
        watch_add(&watch, session->signals.signals, POLLIN);
        watch_add(&watch, tap, POLLIN);
        watch_add(&watch, tap < 0 ? -1 : cable, POLLIN);
        watch_wait(&watch, -1);
        if (watch_ready(&watch, cable, POLLIN))
            cable_carry(cable, tap);
        if (watch_ready(&watch, tap, POLLIN))
            cable_carry(tap, cable);
        char word[sizeof(LEASE_PLUG)];
        if (watch_ready(&watch, caller, POLLIN) &&
            (tap >= 0 || lease_receive(caller, word, sizeof(word), &tap, 1) <= 0))
            return;
    }
}

static void serve(struct clone *clone)
{
    struct session *session = &clone->session;
    char word[8];
    AUTO_CLOSE int caller = -1;
    const int fds[] = {session->client.channel.fd, session->vmm.console.fd, clone->members};
    if (lease_receive(clone->control, word, sizeof(word), &caller, 1) > 0 &&
        prctl(PR_SET_PDEATHSIG, 0L) == 0 && getppid() == clone->pool &&
        lease_send(caller, session->vmm.cable < 0 ? LEASE_GRANTED : LEASE_GRANTED_CABLE, fds,
                   COUNT_OF(fds) - (clone->members < 0)) == 0)
        carry_frames(session, caller);
}

static int attend(struct clone *clone, struct error *error)
{
    struct session *session = &clone->session;
    clone->spec.is_pooled = dummy_tap_is_possible();
    if (session_open(session, &clone->spec, (struct time_limit){0}, error) < 0)
        return -1;
    clone->members = cgroup_open_members(&session->vmm.cgroup);
    if (vm_wall_raise(session, NULL, error) < 0 || session_await_guest(session, error) < 0 ||
        step_setup(session, error) < 0)
        return -1;
    /* Most of a first command's time goes on faults for pages that any command needs. */
    if (step_warm_up(session, (char *[]){"true", NULL}, NULL, -1, error) < 0)
        return -1;
    if (lease_send(clone->control, clone->spec.snapshot->manifest.sum.hex, NULL, 0) < 0)
        return 0;
    const int wanted = stand_by(clone, error);
    if (wanted > 0)
        serve(clone);
    return wanted < 0 ? -1 : 0;
}

int clone_run(struct plan *plan, const char *snapshot, pid_t pool, int control)
{
    /* Leave the pool's session, so that Ctrl-C at its terminal ends no VM that is in use. */
    if (setsid() < 0 || signal(SIGTERM, SIG_DFL) == SIG_ERR ||
        prctl(PR_SET_PDEATHSIG, (long)SIGTERM) < 0 || getppid() != pool)
        return EXIT_REFUSED;
    AUTO_FREE struct clone *clone = mem_alloc(sizeof(*clone));
    struct session *session = &clone->session;
    clone->spec = VM_SPEC_EMPTY;
    clone->pool = pool;
    clone->control = control;
    clone->offset = clock_offset();

    struct error error;
    struct snapshot *opened = snapshot_open(snapshot, &error);
    int result = opened ? restore_settle_with(&clone->spec, plan, opened, &error) : -1;
    if (result == 0) {
        result = attend(clone, &error);
        session_close(session);
    }
    if (result < 0)
        session_report(session, &error);
    vm_spec_free(&clone->spec);
    return result < 0 ? EXIT_REFUSED : 0;
}
