/* One connection of the opener: the two sides, and the conversation between them. */
#pragma once

#include "opener/conversation.h"
#include "opener/opener.h"
#include "opener/side.h"

struct relay {
    struct opener *opener;
    struct side client, server;
    struct conversation conversation;
    char name[HOST_NAME_SIZE];
    char *proxy_fields;
    /* What the gateway has read of the client's, until it is this relay's turn. */
    struct text start;
    bool is_waiting;
    bool counts_as_handshake;
    /* The client's first byte has said whether it speaks TLS. */
    bool has_begun;
    /* A rule allowed it when it was last judged, and not just the user's word or an audit. */
    bool had_rule;
    bool is_revoked;
    /* For the event of the connection. */
    enum net_reason reason;
    char *failure;
    uint64_t sent;
    /* When it is given up unless something happens, by now_ms; 0 is never. */
    uint64_t deadline;
    TAILQ_ENTRY(relay) link;
};

/* Takes the two sockets. */
void relay_open(struct opener *opener, const struct opened *opened, const int sockets[2]);
/* Starts those that wait, as far as there is room for more handshakes. */
void relays_admit(struct opener *opener);
/* Stops counting its handshake, which is over or takes long. */
void relay_make_room(struct relay *relay);
/* Moves all that can be moved. */
void relay_pump(struct relay *relay);
/* Whether the client has sent anything that the server is yet to get. */
bool relay_owes_server(const struct relay *relay);
/* Records it, and leaves it for relay_free, which is for after the loop's turn. */
void relay_close(struct relay *relay, bool reset);
void relay_free(struct relay *relay);
