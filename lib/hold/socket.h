/*
 * A Unix socket of type SOCK_SEQPACKET between one user's programs, at a path of any depth.
 *
 * Each side takes the other for the user only if it has the same user id and is in no PID
 * namespace below its own. So a sandbox, though it has that id, can neither call nor stand in.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct listener {
    /* Does not block. */
    int fd;
    /* Absolute, and NULL unless it is open. */
    char *path;
    int directory;
    ino_t inode;
};

/* Takes the place of a socket that nothing listens on, and of no other file. */
MUST_CHECK int listener_open(struct listener *listener, const char *path, struct error *error);
/* Removes the socket's file, unless something else has taken its place. */
void listener_remove(const struct listener *listener);
/* Does that, and closes it. All zeroes is closed. */
void listener_close(struct listener *listener);

/* Returns a connection to the user's own listener. With none, `code` is ENOENT or ECONNREFUSED. */
MUST_CHECK int socket_dial(const char *path, struct error *error);
/* Returns the process id of a connection's peer, or 0 if it has none here; -1 for a stranger. */
MUST_CHECK pid_t socket_check_peer(int fd, struct error *error);
