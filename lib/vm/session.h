/*
 * One VM's life as the caller's process sees it: the event loop that drives jobs, forwards signals,
 * keeps the time limit, and notices when the VM has died.
 */
#pragma once

#include "base/deadline.h"
#include "channel/client.h"
#include "channel/terminal.h"
#include "vm/vmm.h"

enum session_phase {
    PHASE_BEFORE,
    PHASE_COMMAND,
    PHASE_AFTER
};

struct session {
    const struct vm_spec *spec;
    struct child signals;
    struct vmm vmm;
    bool connected;
    /* When the guest was sent what wake.h describes, on connecting; or UINT64_MAX. */
    uint64_t woken_at;
    bool is_set_up;
    /* It has been saved, and has gone on. */
    bool is_resumed;
    struct client client;
    struct watch watch;
    enum session_phase phase;
    bool has_terminal;
    struct terminal terminal;

    struct deadline deadline;
    /* On the clock of now_ms; UINT64_MAX is never. */
    uint64_t hello_by;
    uint64_t saved_by;
    uint64_t give_up_at;
    uint64_t answer_by;
    /* The latest one forwarded. */
    int last_signal;
    /* The one that came while the VM was saved, or 0. */
    int postponed_signal;

    bool timed_out;
    /*
     * The room that was left for the changes at the last turn: while it shrinks, they are coming.
     */
    uint64_t last_allowance;
    /* As in struct tree_source; step_ask_age finds out. */
    bool is_plain;
    /* The signal that ended the session when it could not be forwarded, or 0. */
    int fatal_signal;
    /* The VM or its VMM has failed, so a report should show the end of the console. */
    bool died;
};

struct time_limit {
    /* Both in milliseconds; a `timeout` of 0 is none. */
    uint64_t timeout;
    uint64_t kill_after;
};

/* Starts the VMM, and returns at once. Call session_close even after a failure. */
MUST_CHECK int session_open(struct session *session, struct vm_spec *spec, struct time_limit limit,
                            struct error *error);
/* These fail if the VM dies, if time runs out, or at a signal that has no command to go to. */
MUST_CHECK int session_await_guest(struct session *session, struct error *error);
MUST_CHECK int session_await_job(struct session *session, struct job *job, struct error *error);
/* Stops the machine, and saves it in spec->parts. No job may be running. */
MUST_CHECK int session_save(struct session *session, struct error *error);
/* After that, with spec->goes_on. The guest's clock then needs step_setup. */
MUST_CHECK int session_resume(struct session *session, struct error *error);
/* Between these two a signal ends nothing, unless the VM then takes too long. */
void session_postpone_signals(struct session *session);
/* Returns the signal that came meanwhile, or 0. */
int session_allow_signals(struct session *session);
/* Ends the VM, and gives the caller's signal mask back. */
void session_close(struct session *session);
/* Says why it failed. An empty error has been reported by whoever met it. */
void session_report(const struct session *session, const struct error *failure);
