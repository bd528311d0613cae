/*
 * Hands a span to otelwrap-send, and does not wait for long.
 *
 * That program is apart because loading libcurl takes longer than starting a sandbox, and so that
 * it can outlive this one: a distant collector takes longer to reach than a command should wait.
 */
#pragma once

#include "base/child.h"
#include "base/text.h"

#define COURIER_PROGRAM "otelwrap-send"
/* How the line starts that it writes to stderr after a failed try that is not the last. */
#define COURIER_WILL_RETRY "still trying"

/*
 * `command` has ended, and lends its hold on signals. With `to_the_end` this waits for the outcome,
 * or for a signal. Whatever goes wrong in that time is a warning.
 */
void courier_send(const struct text *span, char *const *environment, const struct child *command,
                  bool to_the_end);
