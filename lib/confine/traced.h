/*
 * A filter that shows its decisions to a tracer, and needs none to hold.
 *
 * A call that the tracer wants to see and the filter allows stops in ptrace. A refused call becomes
 * a trap: the kernel skips it, and the tracer turns the SIGSYS into the errno. So nothing that the
 * tracer does, or the command does to shake it off, can run a refused call.
 */
#pragma once

#include "confine/filter.h"

enum {
    /* The data of these stops and traps, which tells them from those of the command's filters. */
    TRACED_MARK = 0xc0d
};

/* From scwrap to the tracer, which learns its pid from the socket. */
struct traced_request {
    struct filter filter;
    bool in_view;
};

/* Back, once the tracer is attached. */
struct traced_reply {
    bool watched[CALL_LIMIT];
    /* Also writes to standard output and error. */
    bool hears_output;
};

/* Pure. Of mmap, only what maps a file's code is ever watched. */
void filter_trace(struct filter *filter, const struct traced_reply *reply);
/* Waits for the tracer at the other end of `socket` to attach, closes that, and calls the above. */
MUST_CHECK int filter_meet_tracer(struct filter *filter, int socket, bool in_view,
                                  struct error *error);
