/* The little of TLS that says which server a client wants. Nothing is decrypted. */
#pragma once

#include "net/greeting.h"
#include "plan/host.h"

enum {
    TLS_CHANGE_CIPHER_SPEC = 20,
    TLS_HANDSHAKE = 22,
    TLS_APPLICATION_DATA = 23,
    TLS_MAJOR_VERSION = 3,
};

struct tls_hello {
    /* Of the records that carry it. */
    size_t length;
    /* Canonical, or empty if there is none. */
    char name[HOST_NAME_SIZE];
};

/* Reads a ClientHello from however many records it is cut into. */
enum parse tls_parse_hello(const void *bytes, size_t length, struct tls_hello *hello);
/* Reads whether a server's first bytes ask for a second ClientHello. Never PARSE_BAD. */
enum parse tls_parse_reply(const void *bytes, size_t length, bool *retry);
