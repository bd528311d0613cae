/* The options of --hold and --join, which are the same in every program that has them. */
#pragma once

#include "plan/plan.h"

/* Above a program's own ids. */
enum {
    HOLD_OPTION_HOLD = 1 << 12,
    HOLD_OPTION_READY_FD,
    HOLD_OPTION_JOIN,
    HOLD_OPTION_WAIT,
    HOLD_OPTION_GRANT,
    HOLD_OPTION_REVOKE,
    HOLD_OPTION_STOP
};

/* clang-format off */
#define HOLDER_OPTIONS \
    {HOLD_OPTION_HOLD, "hold", "SOCKET", "keep the sandbox, and run the commands that join it"}, \
    {HOLD_OPTION_READY_FD, "ready-fd", "N", "with --hold: write a newline there when it is ready"}
#define HOLD_OPTIONS HOLDER_OPTIONS, \
    {HOLD_OPTION_JOIN, "join", "SOCKET", "run the command in a sandbox that is held"}, \
    {HOLD_OPTION_WAIT, "wait", "[=TIME]", "with --join: wait for the holder to appear"}, \
    {HOLD_OPTION_GRANT, "grant", "RULE", "with --join: add a host, or a line such as publish=8080"}, \
    {HOLD_OPTION_REVOKE, "revoke", "RULE", "with --join: take one away, and end its connections"}, \
    {HOLD_OPTION_STOP, "stop", NULL, "with --join: end the holder"}
/* clang-format on */

/* All zeroes before parsing. */
struct hold_options {
    const char *hold;
    /* 0 for none. */
    uint64_t ready_fd;
    const char *join;
    /* In milliseconds. */
    uint64_t wait;
    bool stop;
    /* For fcsnap: the real path at which the holder is to save its VM, or NULL. */
    const char *save;
    /* Each --grant or --revoke, in order: "+" or "-", and a line of a policy. */
    struct strlist changes;
};

/* Whether a joiner runs no command. */
static inline bool hold_options_steer(const struct hold_options *options)
{
    return options->stop || options->save != NULL || options->changes.count > 0;
}

static inline bool is_hold_option(int id)
{
    return id >= HOLD_OPTION_HOLD && id <= HOLD_OPTION_STOP;
}

MUST_CHECK int hold_option(struct hold_options *options, int id, const char *value,
                           struct error *error);
/* After parsing: refuses those that do not go together. */
MUST_CHECK int hold_options_check(const struct hold_options *options, bool has_command,
                                  struct error *error);
