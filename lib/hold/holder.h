/*
 * --hold: keeps a sandbox of either tier, and has its agent run what joiners ask for.
 *
 *     joiner --- socket (wire.h) --- holder --- channel (channel/frame.h) --- agent --- commands
 *
 * The holder is outside, and the only client of the agent. It keeps the time limits, and takes the
 * agent to be hostile.
 */
#pragma once

#include "hold/copy.h"
#include "hold/options.h"
#include "hold/socket.h"

/* The part that knows what the sandbox is. */
struct held_tier {
    bool is_vm;
    void *context;
    /* Around each wait, before the channel is read. `attend` returns whether the sandbox lives. */
    void (*watch)(void *context, struct watch *watch);
    bool (*attend)(void *context, const struct watch *watch);
    /* Before and after each command; they add lines for the joiner to report. May be NULL. */
    int (*begin)(void *context, struct text *lines);
    int (*settle)(void *context, struct text *lines);
    /*
     * Saves the idle sandbox as a snapshot at `target`, unless `asker` hangs up. Returns 0, or 1 if
     * only that has failed, or -1 if the sandbox cannot go on. May be NULL.
     */
    int (*save)(void *context, const char *target, int asker, struct error *error);
};

struct peer;

/* All zeroes before holder_listen. */
struct holder {
    const struct hold_options *options;
    struct listener listener;
    /* The socket for orders to the gate, or -1. */
    int gate;

    /* The owner sets these before holder_serve. */
    struct terms terms;
    struct held_tier tier;
    struct client *client;
    /* After child_prepare. */
    struct child *signals;
    /* Open, or NULL. */
    struct copy *copy;
    /* Where the copy's changes are saved at the end, or NULL. */
    const char *changes;

    /* Oldest first. */
    VEC(struct peer *) peers;
    uint64_t peer_count;
    bool is_syncing;
    /* Whose sync that is; NULL once that joiner has gone. */
    struct peer *served;
    /*
     * The start of the earliest command whose changes are still only in the copy, or UINT64_MAX. A
     * sync moves it to `applying_since`, and puts it back unless it applies the changes.
     */
    uint64_t unapplied_since;
    uint64_t applying_since;
    /* The copy may hold changes that were to be applied, and were not. */
    bool has_leftovers;
    struct watch watch;
    uint64_t accept_at;
    bool ready;
    bool ending;
    uint64_t ending_since;
    /* The signal that ended it, or 0; and whether a second one cut the ending short. */
    int signal;
    bool insisted;
    /* The sandbox ended by itself. */
    bool died;
};

/* Call it first. Joiners can connect from then on, and the plan hides the socket. */
MUST_CHECK int holder_listen(struct holder *holder, const struct hold_options *options,
                             struct plan *plan, struct error *error);
/* Returns at a signal or a joiner's --stop, or fails. An empty error has been reported. */
MUST_CHECK int holder_serve(struct holder *holder, struct error *error);
/* Has holder_serve return, once it has saved what it must. */
void holder_end(struct holder *holder);
/* Once the sandbox is gone: removes the socket, and gives the holder's status to --stop. */
void holder_close(struct holder *holder, int status);
