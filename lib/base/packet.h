/* Messages on a Unix socket that keeps their bounds, with descriptors. These set errno only. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

#include "base/error.h"

enum {
    PACKET_MOST_FDS = 8
};

struct packet {
    void *bytes;
    /* The length to send, or the room to receive in. */
    size_t size;
    /* For receiving, `fd_count` is first the room in `fds`. Any beyond that are closed. */
    int *fds;
    size_t fd_count;
    /* Who sent it, on a socket that asks. */
    pid_t sender;
    bool is_cut;
};

/* With `asks_senders`, packets to the first end say who sent them. */
MUST_CHECK int packet_pair(int ends[2], bool asks_senders, struct error *error);
/* `flags` are those of send(2) and recv(2). */
int packet_send(int socket, const struct packet *packet, int flags);
/* Gives the length, which is 0 once the peer has gone, or -1. */
ssize_t packet_receive(int socket, struct packet *packet, int flags);

/*
 * Closes a descriptor, and leaves its last release to the kernel's own time. For an inotify
 * descriptor that takes several milliseconds, for which an exit would wait.
 */
void packet_abandon(int fd);
