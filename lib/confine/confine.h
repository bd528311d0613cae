/*
 * What a process gives up before it reads hostile bytes: its capabilities, every file but those
 * listed, the network, and every system call that it has no use for. Its children are bound too.
 *
 *     AUTO_CONFINE struct confine_rules rules = {.calls = CONFINE_FILE_CALLS};
 *     confine_allow(&rules, directory, ACCESS_READ | ACCESS_WRITE);
 *     confine(&rules, effort, error);
 *
 * Descriptors that are open stay usable, so close the others first. Landlock does not judge stat,
 * chmod, chown, utimensat or extended attributes: a process that has those calls has them on every
 * file of its user.
 */
#pragma once

#include "base/effort.h"
#include "confine/filter.h"
#include "plan/grants.h"

/* For reading and writing files, and for running other programs. */
#define CONFINE_FILE_CALLS "@io @files"
#define CONFINE_PROGRAM_CALLS \
    "@io @files @events @process @signals @time getgroups getresuid getresgid"

/* For a later, narrower call of confine. */
#define CONFINE_AGAIN_CALLS "@sandbox capget capset prctl"

struct confine_path {
    char *path;
    unsigned access;
};

/* All zeroes leaves memory, the clock, exit, and reading and writing the open descriptors. */
struct confine_rules {
    VEC(struct confine_path) paths;
    /* More calls and @groups of seccomp/calls.def, apart by spaces. The rest fail with ENOSYS. */
    const char *calls;
    /*
     * SOCKETS_ bits, if `calls` has socket. SOCKETS_UNIX is dropped if Landlock cannot say which.
     */
    unsigned sockets;
    /* Root keeps the capabilities that override a file's owner and mode, for the listed paths. */
    bool overrides_modes;
    /* With those, root keeps CAP_SYS_ADMIN, which reading trusted.* attributes takes. */
    bool reads_trusted;
    /*
     * It renames or links files from one directory to another. Landlock's first ABI, until Linux
     * 5.19, can only forbid that, so there the paths are not enforced.
     */
    bool moves_files;
    /* It signals children that it started before, as does its death if they have asked for that. */
    bool signals_children;
    /*
     * It goes without Landlock, under which nothing can trace a process from before. `paths` do not
     * count: if `calls` has open or openat, it can read every file of its user, and write none.
     */
    bool filter_only;
};

/* `access` holds ACCESS_ bits. Links are followed. A path that is NULL or absent allows nothing. */
void confine_allow(struct confine_rules *rules, const char *path, unsigned access);
/* Lets the system's programs and libraries be read and executed. */
void confine_allow_programs(struct confine_rules *rules);
void confine_rules_free(struct confine_rules *rules);
#define AUTO_CONFINE __attribute__((cleanup(confine_rules_free)))

/* Overwrites the environment and empties it. Copies that the process has made of it remain. */
void confine_erase_environment(void);

/* The process must have one thread. `effort` can excuse "landlock" and "seccomp". */
MUST_CHECK int confine(const struct confine_rules *rules, struct best_effort *effort,
                       struct error *error);
