/* How the gateway gives a connection to the opener, and what the two count together. */
#pragma once

#include <stdatomic.h>

#include "net/http.h"

/* The notes of both: the socket between them, and a file with the tally. */
#define NOTE_OPENED "opened"
#define NOTE_TALLY "tally"

/* A packet, with the client's socket and the server's. It is cut off after `start_length`. */
struct opened {
    char name[HOST_NAME_SIZE];
    uint16_t port;
    /* The one that was dialled, or 0 for a proxy. */
    ip_address address;
    /* As in the inspector. */
    bool single_request;
    bool goes_to_proxy;
    char proxy_fields[1024];
    /* The gateway has had to take these from the client's socket. */
    uint32_t start_length;
    uint8_t start[GREETING_SIZE];
};

/* For max-sent and max-connections. */
struct tally {
    _Atomic uint64_t sent;
    _Atomic uint64_t opened;
};

/* Maps the file of NOTE_TALLY, or without one gives a tally of this process's own. */
struct tally *tally_take(struct error *error);
