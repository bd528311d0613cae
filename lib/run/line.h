/* What the front and the keeper of a run tell each other, over a socket that keeps bounds. */
#pragma once

#include "run/run.h"

enum line_kind {
    /* The other side has gone. */
    LINE_CLOSED,
    /* To the keeper: send the command signal `value`. */
    LINE_SIGNAL,
    /* The sandbox's group has been sent signal `value`, which may end a freeze. */
    LINE_THAW,
    /* Stop the sandbox's group, or continue it for time number `value`. */
    LINE_SUSPEND,
    LINE_CONTINUE,
    /* To the front: the command has started, with the pid `value`. */
    LINE_STARTED,
    /* The terminal sent the sandbox's group signal `value`. */
    LINE_KEY,
    /* The sandbox used the terminal from the background, and got signal `value`. */
    LINE_WANTS_TERMINAL,
    /* The command stopped, after LINE_CONTINUE number `value`. */
    LINE_STOPPED,
    /* Start cordon-history, which must not run where the command could trace it. */
    LINE_WANTS_HISTORY,
    /* The command and all that it started are gone. */
    LINE_ENDED,
};

struct line_message {
    enum line_kind kind;
    int value;
    /* With LINE_ENDED. */
    struct run_end end;
};

/* These never wait, since the other side could be stopped. The second gives whether it went. */
void line_send(int line, enum line_kind kind, int value);
bool line_send_end(int line, const struct run_end *end);
struct line_message line_receive(int line);
