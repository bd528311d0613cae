/*
 * What a joiner and its holder say to each other, a message a packet. Both are the user's own
 * programs: nothing that a sandbox says comes this way.
 *
 *     joiner                        holder
 *     PIECE... START     ->                     the order, and with START the standard streams
 *                        <-         RUNNING
 *     SIGNAL, RESIZE     <->        STOPPED
 *                        <-         [RAN] END
 *
 * The holder connects the streams to the command, so their bytes do not pass the joiner.
 *
 * An order is records as in channel/request.h:
 *
 *     stop=
 *     save=PATH
 *     change=+LINE... change=-LINE...
 *     arg=WORD... env=NAME=VALUE... umask=N directory=PATH size=SIZE term=TYPE [merge=]
 *     [interactive=] [keyboard=] [tty=] [timeout=MS] [kill-after=MS] [mode=N] [changes=PATH]
 *     [pass=PATTERN]... [events=PATH]... [keep=GLOB]...
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    WIRE_VERSION = 2,
    WIRE_PAYLOAD = 32 * 1024
};

enum wire_kind {
    WIRE_PIECE = 1,
    /* Has the last piece. `value` is WIRE_VERSION. */
    WIRE_START,
    /* `value` is the signal, and `detail` says that it is for the whole job. */
    WIRE_SIGNAL,
    /* `value` is as in a RESIZE frame. */
    WIRE_RESIZE,
    /* `value` says that the command has a terminal, and `detail` that it is in a microVM. */
    WIRE_RUNNING,
    WIRE_STOPPED,
    /* The command is over. `value` says that its changes are being saved or applied. */
    WIRE_RAN,
    /*
     * `value` is the exit status, and `detail` an enum outcome. The payload is lines to report.
     * With a copy come two files: what its syncs have said, and the layer for `changes`.
     */
    WIRE_END,
};

struct wire_header {
    uint32_t kind;
    uint32_t value;
    uint32_t detail;
};

struct wire_message {
    struct wire_header header;
    /* Ends in a NUL, beyond its length. */
    char payload[WIRE_PAYLOAD + 1];
    size_t length;
    /* The receiver must close these. All are -1 unless all came. */
    int fds[3];
};

/* `fds` is three, or NULL. Sets errno only. */
int wire_send(int fd, struct wire_header header, const void *payload, size_t length,
              const int *fds);
/* Never waits. Returns 1 with a message, 0 with none, or -1 once the peer has gone. */
int wire_receive(int fd, struct wire_message *message);
