/* What the chain says of a run, gathered into its span. Does no I/O. */
#pragma once

#include <sys/resource.h>

#include "base/events.h"
#include "otel/span.h"

/* All zeroes to begin with. */
struct account {
    /* The toolchain's programs that ran, in order. */
    struct strlist links;
    /* The last one's command, or NULL if the chain did not get that far. */
    char *command;
    /* NULL outside any sandbox. */
    const char *tier;
    /* An event named the tier, as a joiner does for the held sandbox that ran its command. */
    bool joined;
    int64_t violations;
    /* By the "end" events so far. */
    enum outcome outcome;
    int status;
};

void account_free(struct account *account);

/* Takes a line from events_hear. */
void account_take(struct account *account, struct span *span, const char *line);
/* Once the child has ended: settles the outcome, and adds the sandbox's attributes. */
void account_close(struct account *account, struct span *span, int wait_status,
                   const struct rusage *usage);
