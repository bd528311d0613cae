/* What the processes of a gate (gate.h) tell each other. */
#pragma once

#include "net/journal.h"

/* The gateway's notes: its socket to the keeper, and the caller's variables that it needs. */
#define NOTE_GATEWAY_KEEPER "gateway-keeper"
#define NOTE_GATEWAY_VARIABLES "gateway-variables"

enum talk_kind {
    TALK_CLOSED,
    /* Keeper to gateway: a listener whose role is `number`, and that there are no more. */
    TALK_LISTENER,
    TALK_START,
    /* Gateway to keeper: it is confined. */
    TALK_READY,
    /* It wants a socket of the family `number`; it asks whether there is a TAP. */
    TALK_WANT_SOCKET,
    TALK_ASK_GUEST,
    /* Some of what the command sent has not reached its server. */
    TALK_UNDELIVERED,
    /* To the keeper, with a line of text. */
    TALK_DENIAL,
    /* The keeper's answer to a message whose `number` is set. */
    TALK_REPLY,
    /* Keeper to front: start the gateway; load the TC program. */
    TALK_WANT_GATEWAY,
    TALK_WANT_FILTER,
    /* The answer to that, with the program if there is one. `number` is -1 after a refusal. */
    TALK_FILTER,
};

struct talk {
    enum talk_kind kind;
    int number;
    char text[1400];
};

/* `fd` goes along unless it is -1. */
bool talk_send(int socket, enum talk_kind kind, int number, int fd);
/* Waits for one. `*fd` gets its descriptor or -1; with NULL, none is taken. */
struct talk talk_receive(int socket, int *fd);
/* Tells the keeper of a denial. Unless `wait` is set, this drops it rather than block. */
void talk_denial(int socket, const struct decision *decision, bool wait);
