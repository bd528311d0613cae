/* Passing on the signals that child_prepare has taken over. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct caught {
    int number;
    /* The terminal sends its signals to a whole process group, and has no `sender`. */
    bool from_terminal;
    pid_t sender;
};

typedef void relay_deliver(void *context, struct caught signal);

/*
 * Delivers one pending signal of a signalfd, and gives false if there is none. What this process
 * has sent itself, such as the SIGPIPE of a write, is dropped.
 */
bool relay_one(int signals, relay_deliver *deliver, void *context);
void relay_all(int signals, relay_deliver *deliver, void *context);
