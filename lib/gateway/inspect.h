/*
 * Holds what a client sends to the name that it connected to, so that a neighbour on the same
 * address gains nothing. It checks each ClientHello and each HTTP request, and does no I/O: the
 * gateway shows it bytes that are yet to be forwarded, and forwards as many as it clears.
 */
#pragma once

#include "net/decide.h"
#include "net/http.h"

enum protocol {
    PROTOCOL_UNKNOWN_YET,
    PROTOCOL_TLS,
    PROTOCOL_HTTP,
    PROTOCOL_OTHER,
};

enum protocol protocol_sniff(const void *bytes, size_t length);
/* Whether every client on this port must say a name, in TLS or HTTP. */
bool port_needs_name(uint16_t port);

enum inspect_stage {
    INSPECT_FIRST_BYTES,
    INSPECT_FIRST_LINE,
    INSPECT_REQUEST,
    INSPECT_CHUNK_SIZE,
    INSPECT_CHUNK_END,
    INSPECT_TRAILER,
    INSPECT_SECOND_HELLO,
    /* The client waits until inspect_reply has seen the server's first bytes. */
    INSPECT_TLS_REPLY,
    INSPECT_UPGRADE_REPLY,
    /* Nothing is left to check. */
    INSPECT_OPEN,
};

struct inspector {
    /* What the client connected to. With an address, any name will do. */
    const struct authority *host;
    /* Requests go to a proxy, with these lines added. NULL when they go to the server. */
    const char *proxy_fields;
    /* The client takes the gateway for a proxy, and would reuse the connection for other hosts. */
    bool single_request;
    /* The client has paused within a first line that may or may not become HTTP. */
    bool paused;

    enum inspect_stage stage;
    enum protocol protocol;
    bool had_request;
    uint8_t matched;
    bool line_begun;
};

struct inspection {
    /* REASON_RULE, or why the connection must end. */
    enum net_reason reason;
    /* With REASON_MISMATCH, the name that the client gave. */
    char claimed[HOST_NAME_SIZE];
    /* Send `head` in place of this many bytes, and then `cleared` as they are. */
    size_t replaced;
    uint64_t cleared;
};

/* If it clears and replaces nothing, the inspector needs more bytes. */
struct inspection inspect(struct inspector *inspector, const void *bytes, size_t length,
                          struct text *head);
bool inspect_awaits_reply(const struct inspector *inspector);
void inspect_reply(struct inspector *inspector, const void *bytes, size_t length);
