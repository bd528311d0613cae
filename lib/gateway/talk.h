/* What the processes of a gate (gate.h) tell each other. */
#pragma once

#include "net/journal.h"

/* The gateway's notes: its sockets to the keeper and the front, which the opener has too, and the
 * caller's variables that it needs. */
#define NOTE_GATEWAY_KEEPER "gateway-keeper"
#define NOTE_GATEWAY_FRONT "gateway-front"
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
    /* It wants a listener for the host-port `number`, on the loopback of IPv4 or of IPv6. */
    TALK_WANT_PORT4,
    TALK_WANT_PORT6,
    /* Some of what the command sent has not reached its server. */
    TALK_UNDELIVERED,
    /* To the keeper, with a line of text. */
    TALK_DENIAL,
    /* The same for a failure that is no violation. */
    TALK_REMARK,
    /* At the end, to the keeper and on to the front: a host that sent next to nothing. */
    TALK_CURT_HOST,
    /* The keeper's answer to a message whose `number` is set; any answer to an order, -1 with why
     * not. */
    TALK_REPLY,
    /* Keeper to front: start the gateway; load the TC program. */
    TALK_WANT_GATEWAY,
    TALK_WANT_FILTER,
    /* The answer to that, with the program if there is one. `number` is -1 after a refusal. */
    TALK_FILTER,
    /* An order, from a holder to the front and on: the text is a rule, and `number` its key. */
    TALK_GRANT,
    TALK_REVOKE,
    /* Front to keeper: there is an order, and no gateway yet. */
    TALK_WAKE,
    /* Gateway to askwrap, with a line of a policy; and back with the same, and an enum answer. */
    TALK_QUESTION,
    TALK_ANSWER,
};

enum answer {
    /* Nobody was there. */
    ANSWER_NONE,
    ANSWER_NO,
    ANSWER_ONCE,
    ANSWER_FOR_RUN,
};

struct talk {
    enum talk_kind kind;
    int number;
    char text[1400];
};

/* `fd` goes along unless it is -1. */
bool talk_send(int socket, enum talk_kind kind, int number, int fd);
bool talk_say(int socket, enum talk_kind kind, int number, const char *text);
/* Sends an order, and waits for its answer. */
MUST_CHECK int talk_order(int socket, const struct talk *order, struct error *error);
/* Waits for one. `*fd` gets its descriptor or -1; with NULL, none is taken. */
struct talk talk_receive(int socket, int *fd);
/* Tells the keeper of a denial. Unless `wait` is set, this drops it rather than block. */
void talk_denial(int socket, const struct decision *decision, bool wait);
