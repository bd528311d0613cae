/*
 * Hands a span to otelwrap-send, and does not wait for long.
 *
 * That program is apart because loading libcurl takes longer than starting a sandbox, and so that
 * it can outlive this one: a distant collector takes longer to reach than a command should wait.
 * A deputy starts it, since otelwrap has confined itself by then.
 */
#pragma once

#include "base/child.h"
#include "base/deputy.h"
#include "base/text.h"

#define EXPORTER_PROGRAM "otelwrap-send"
/* How the line starts that it writes to stderr after a failed try that is not the last. */
#define EXPORTER_WILL_RETRY "still trying"

struct exporter {
    char *const *environment;
    /* The parent of the command, whose hold on signals this borrows. */
    const struct child *command;
    struct deputy starter;
    /* A file in memory for the span, and a pipe for the sender's messages. */
    int span;
    int messages[2];
};

/* Call it before confine. Exporting then takes DEPUTY_CALLS and poll. */
MUST_CHECK int exporter_open(struct exporter *exporter, char *const *environment,
                             const struct child *command, struct error *error);
/*
 * Call it once, when the command has ended. With `to_the_end` this waits for the outcome, or for a
 * signal. Whatever goes wrong in that time is a warning.
 */
void exporter_send(struct exporter *exporter, const struct text *span, bool to_the_end);
