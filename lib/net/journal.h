/* Each decision as one event, and each denial as a line for a person. */
#pragma once

#include "net/decide.h"

struct decision {
    /* "dns", "connect", "request", "packet" or "watch". */
    const char *event;
    struct net_target target;
    struct net_verdict verdict;
    /* The name in TLS or HTTP, where that is another. */
    const char *claimed;
    /* Why an allowed connection came to nothing. */
    const char *failure;
    /* Of a request: these, the name of the secret that it carried, and the server's status. */
    const char *method;
    const char *path;
    const char *secret;
    unsigned status;
    /* Of a push: the first reference that was refused. */
    const char *reference;
    /* In place of the line that follows from the target; "" for none. */
    const char *advice;
    /* The requests on this connection were read, and have events of their own. */
    bool is_opened;
    uint64_t sent;
    uint64_t received;
    uint32_t pid;
    /* It went through, under --audit. */
    bool audited;
    /* A resolver's habit rather than an attempt: no violation. */
    bool harmless;
};

struct journal {
    /* Called for each denial that is not harmless, after its event. May be NULL. */
    void (*denied)(void *context, const struct decision *decision);
    void *context;

    uint64_t second;
    unsigned written;
    uint64_t suppressed;
};

/* Queries and denials cost a client nothing, so past 1,000 a second they are only counted. */
void journal_write(struct journal *journal, const struct decision *decision);
/* Writes the count of what was left out, if any was. */
void journal_flush(struct journal *journal);

/* "denied HOST:PORT: why; add `RULE`", safe to print. The caller frees it. */
char *decision_describe(const struct decision *decision);
