/*
 * One of the two sockets of an opened connection, with or without TLS. Each call makes one system
 * call for as many records as there are, and an idle side holds no buffer.
 */
#pragma once

#include <openssl/ssl.h>

#include "base/cursor.h"
#include "base/text.h"
#include "net/loop.h"

#define SIDE_EVENTS (EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET)

struct side {
    struct watcher watcher;
    /* NULL for plain HTTP. */
    SSL *tls;
    bool readable;
    bool writable;
    bool hung_up;
    /* Nothing more will come. */
    bool has_ended;
    /* It ended with a reset, or with a fault in TLS. */
    bool was_reset;
    /* Nothing more can be sent. */
    bool is_deaf;
    bool is_shut;
    /* OpenSSL's error if TLS has failed, else 0. */
    unsigned long failure;
    /* What the socket has yet to take. */
    struct text unsent;
    /* While OpenSSL is reading. */
    struct cursor arrived;
    uint64_t received;
};

/* Takes the connection. A client's side starts its handshake at once. The side must not move. */
bool side_use_tls(struct side *side, SSL *tls);
bool side_is_ready(const struct side *side);
void side_note(struct side *side, uint32_t events);
/* Adds what has come to `plain`. Each of these gives whether anything has happened. */
bool side_receive(struct side *side, struct text *plain);
/* The same for bytes that were read from the socket elsewhere. */
void side_feed(struct side *side, const void *bytes, size_t length, struct text *plain);
/* Takes all of `plain`. */
bool side_send(struct side *side, struct text *plain);
/* Says that nothing more will be sent, once the rest has gone. Call it until `is_shut`. */
void side_shut(struct side *side);
void side_close(struct side *side, bool reset);
