#include "vm/clone.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#include "base/program.h"
#include "base/units.h"
#include "vm/parcel.h"
#include "vm/restore.h"
#include "vm/steps.h"

enum {
    /* A waiting guest's clock drifts. */
    REFRESH_MS = 10 * 60 * 1000,
    LEAP_MS = 100,
};

struct keeper {
    struct vm_spec spec;
    struct session session;
    pid_t pool;
    int control;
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

static bool is_told_to_end(struct session *session)
{
    struct signalfd_siginfo info;
    while (read(session->signals.signals, &info, sizeof(info)) == sizeof(info)) {
        if (info.ssi_signo == SIGTERM || info.ssi_signo == SIGINT || info.ssi_signo == SIGHUP)
            session->fatal_signal = (int)info.ssi_signo;
    }
    return session->fatal_signal != 0;
}

/* Returns 1 when the pool has something to say, and 0 at a signal. */
static int stand_by(struct keeper *keeper, struct error *error)
{
    struct session *session = &keeper->session;
    struct console *console = &session->vmm.console;
    for (uint64_t refresh_at = now_ms() + REFRESH_MS; !is_told_to_end(session);) {
        const uint64_t now = now_ms();
        if (now >= refresh_at) {
            keeper->offset = clock_offset();
            session->is_set_up = false;
            if (step_setup(session, &keeper->spec, error) < 0)
                return -1;
            refresh_at = now_ms() + REFRESH_MS;
            continue;
        }
        struct pollfd watched[] = {
            {keeper->control, POLLIN},
            {session->client.channel.fd, POLLIN},
            {console->fd, POLLIN},
            {session->signals.signals, POLLIN},
        };
        poll(watched, COUNT_OF(watched), (int)(refresh_at - now));
        if (watched[2].revents != 0)
            console_read(console);
        /* With no job, an honest guest says nothing. */
        session->died = watched[1].revents != 0 || console_says_halted(console);
        if (session->died)
            return fail(error, "a waiting VM died");
        if (llabs(clock_offset() - keeper->offset) > LEAP_MS)
            refresh_at = 0;
        else if (watched[0].revents != 0)
            return 1;
    }
    return 0;
}

static void serve(struct keeper *keeper)
{
    struct session *session = &keeper->session;
    char word[8];
    AUTO_CLOSE int caller = -1;
    const int fds[] = {session->client.channel.fd, session->vmm.console.fd};
    if (parcel_receive(keeper->control, word, sizeof(word), &caller, 1) <= 0 ||
        prctl(PR_SET_PDEATHSIG, 0L) < 0 || getppid() != keeper->pool ||
        parcel_send(caller, LEASE_GRANTED, fds, COUNT_OF(fds)) < 0)
        return;
    struct pollfd watched[] = {{caller, POLLIN}, {session->signals.signals, POLLIN}};
    while (watched[0].revents == 0 && !is_told_to_end(session))
        poll(watched, COUNT_OF(watched), -1);
}

static int attend(struct keeper *keeper, struct error *error)
{
    struct session *session = &keeper->session;
    if (session_open(session, &keeper->spec, (struct time_limit){0}, error) < 0 ||
        session_await_guest(session, error) < 0 || step_setup(session, &keeper->spec, error) < 0)
        return -1;
    /* Most of a first command's time goes on faults for pages that any command needs. */
    if (step_rehearse(session, (char *[]){"true", NULL}, NULL, -1, error) < 0)
        return -1;
    if (parcel_send(keeper->control, keeper->spec.snapshot->manifest.sum.hex, NULL, 0) < 0)
        return 0;
    const int wanted = stand_by(keeper, error);
    if (wanted > 0)
        serve(keeper);
    return wanted < 0 ? -1 : 0;
}

int clone_keep(struct invocation *invocation, const char *snapshot, pid_t pool, int control)
{
    /* Away from the pool's terminal, whose Ctrl-C is not for a VM that is in use. */
    if (setsid() < 0 || signal(SIGTERM, SIG_DFL) == SIG_ERR ||
        prctl(PR_SET_PDEATHSIG, (long)SIGTERM) < 0 || getppid() != pool)
        return EXIT_REFUSED;
    AUTO_FREE struct keeper *keeper = mem_alloc(sizeof(*keeper));
    struct session *session = &keeper->session;
    keeper->spec = VM_SPEC_EMPTY;
    keeper->pool = pool;
    keeper->control = control;
    keeper->offset = clock_offset();

    struct error error;
    struct snapshot *opened = snapshot_open(snapshot, &error);
    int result = opened ? restore_settle_with(&keeper->spec, invocation, opened, &error) : -1;
    if (result == 0) {
        result = attend(keeper, &error);
        session_close(session);
    }
    if (result < 0)
        session_report(session, &error);
    vm_spec_free(&keeper->spec);
    return result < 0 ? EXIT_REFUSED : 0;
}
