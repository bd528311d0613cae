/*
 * --events FILE: one JSON object a line, with v, time, tool and event.
 *
 * The open file goes down the chain, so that later programs write to it although they could not
 * open it, and is closed before the command. Its path goes along too, so that nswrap can protect
 * it and llwrap can refuse to leave it writable.
 *
 * A parent can put a listener in the file's place, to see the events of the programs after it. It
 * then writes them to the file for them, whichever of them was given --events.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/strlist.h"
#include "base/text.h"

/* Opens FILE, or with NULL takes over the chain's, if there is one. */
MUST_CHECK int events_open(const char *path, struct error *error);
/* The descriptor, or -1 when events are off. */
int events_fd(void);
/* Whether the user asked for events; a listener alone turns them on as well. */
bool events_have_file(void);
/* Opens another file for appending `what`, to be protected like the events. Gives a descriptor. */
MUST_CHECK int events_open_record(const char *path, const char *what, struct error *error);
/* The real path of each event file of this chain that nothing protects yet. */
void events_unprotected(struct strlist *paths);
/* Says that all of them are now out of the command's reach. */
void events_protected(void);
/* Before an exec: leaves the file open for a program of the toolchain, and for no other. */
MUST_CHECK int events_hand_on(bool to_toolchain, struct error *error);

/* Makes the listener, which events_hand_on passes on from now on. Gives its reading end. */
MUST_CHECK int events_listen(struct error *error);
/*
 * Takes one message from the listener and passes it on; false if none is waiting. `line` becomes an
 * event, a link's note, or empty.
 */
bool events_hear(int listener, struct text *line);
/*
 * Tells a listener, and no file, that this program is in the chain: {"link": its name}, with
 * "command" as well unless that is NULL.
 */
void events_note_link(const char *command);

struct event {
    struct text line;
};

/* When events are off, all of these do nothing. */
struct event event_begin(const char *name);
void event_string(struct event *event, const char *key, const char *value);
void event_number(struct event *event, const char *key, int64_t value);
void event_bool(struct event *event, const char *key, bool value);
void event_end(struct event *event);

enum outcome {
    OUTCOME_EXIT,
    OUTCOME_SIGNAL,
    OUTCOME_TIME_LIMIT,
    OUTCOME_OUT_OF_MEMORY,
    /* The sandbox itself failed, or stopped the command. */
    OUTCOME_FAILURE,
};

/* As an "end" event gives it. */
const char *outcome_name(enum outcome outcome);
/*
 * Begins a parent's last event, "end", with `reason` and the `status` that the parent exits with,
 * and `signal` where the status is one.
 */
struct event event_begin_end(enum outcome outcome, int status);
