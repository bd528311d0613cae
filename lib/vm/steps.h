/* The jobs that a run consists of. Each returns when its job has ended. */
#pragma once

#include "vm/session.h"
#include "vm/share.h"

struct command {
    char *const *argv;
    /* NAME=VALUE, on top of the image's. */
    struct strlist variables;
    /* With NULL these two are the image's. */
    const char *user;
    const char *directory;
    bool wants_terminal;
};

/* The clock, entropy and the network, unless the guest has them. A slow try is repeated. */
MUST_CHECK int step_setup(struct session *session, struct error *error);
/* Has the guest write out all that it holds for its disks. `last` first ends every process. */
MUST_CHECK int step_settle(struct session *session, bool last, struct error *error);
/* A command with no input, whose output goes to `output`, or nowhere for -1. Returns its status. */
MUST_CHECK int step_warm_up(struct session *session, char *const *argv, const char *user,
                            int output, struct error *error);
/* Sets session->is_plain. */
MUST_CHECK int step_ask_age(struct session *session, struct error *error);
/* The shared files that the guest lacks, owned by `user`. */
MUST_CHECK int step_put(struct session *session, const struct shares *shares, const char *user,
                        struct error *error);
/* Brings a file of inherit_edits into the workspace. */
MUST_CHECK int step_update(struct session *session, const char *workspace, const char *user,
                           int edits, struct error *error);
/* The command, on this process's standard streams. Returns its status as a shell gives it. */
MUST_CHECK int step_run(struct session *session, const struct command *command,
                        enum outcome *outcome, struct error *error);
/*
 * Ends whatever still runs, and fills and rewinds `spool` with the workspace's changes: a layer of
 * at most `limit` bytes that nothing has checked.
 */
MUST_CHECK int step_get(struct session *session, const char *workspace, uint64_t limit, int spool,
                        struct error *error);
