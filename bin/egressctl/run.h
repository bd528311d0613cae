/*
 * The processes of `egressctl run`.
 *
 *     front        the caller's child: forwards signals, loads eBPF, reads the kernel's reports
 *       gateway    in the host's network namespace, and confined: reads the command's bytes
 *       keeper     in the new namespaces: makes their sockets, freezes and kills the tree
 *         command  with no capabilities
 *
 * The keeper has a socket to each of the other two, and ends the command when either closes.
 */
#pragma once

#include "base/child.h"
#include "commands.h"
#include "net/journal.h"

struct run {
    struct request request;
    /* The command is a VMM. */
    bool tap;
    /* The front sends the keeper a MESSAGE_FILTER. */
    bool ebpf;
    /* For the front the keeper, and for the keeper the command. */
    struct child child;
};

enum message_kind {
    MESSAGE_CLOSED,
    /* Keeper to gateway: a listener whose role is `number`, and that there are no more. */
    MESSAGE_LISTENER,
    MESSAGE_START,
    /* Gateway to keeper: it is confined; it wants a socket of the family `number`. */
    MESSAGE_READY,
    MESSAGE_WANT_SOCKET,
    /* Gateway to keeper: some of what the command sent has not reached its server. */
    MESSAGE_UNDELIVERED,
    /* To the keeper, with a line of text. With `number` set the sender waits for the reply. */
    MESSAGE_DENIAL,
    MESSAGE_REPLY,
    /* Front to keeper: the TC program, if it could be loaded. */
    MESSAGE_FILTER,
    /* Keeper to front: the command's pid; and how it ended, as an enum outcome. */
    MESSAGE_STARTED,
    MESSAGE_ENDED,
};

struct message {
    enum message_kind kind;
    int number;
    char text[1400];
};

/* `fd` goes along unless it is -1. */
bool message_send(int channel, enum message_kind kind, int number, int fd);
/* Waits for one. `*fd` gets its descriptor or -1; with NULL, none is taken. */
struct message message_receive(int channel, int *fd);
/* Tells the keeper of a denial. Unless `wait` is set, this drops it rather than block. */
void message_denial(int channel, const struct decision *decision, bool wait);

int keeper_main(struct run *run, int front, int gateway);
int gateway_main(struct run *run, int keeper);

/* The TC program and the probe around a VMM, which only the front has the privilege for. */
struct guard;
bool guard_possible(void);
MUST_CHECK int guard_start(struct guard **guard, struct run *run, int keeper, struct error *error);
/* The descriptor to poll; -1 for NULL. */
int guard_fd(const struct guard *guard);
void guard_step(struct guard *guard);
void guard_finish(struct guard *guard);

/* Kills every descendant of this process, and waits for them. */
void kill_descendants(struct child *child);
