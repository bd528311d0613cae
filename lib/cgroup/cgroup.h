/*
 * A cgroup of one run's own, with limits: in cgroup v2, or across the hierarchies of v1.
 *
 *     struct cgroup_limits limits = CGROUP_NO_LIMITS;
 *     limits.of[CONTROLLER_MEMORY] = bytes;
 *     cgroup_create(&group, &limits, &effort, error);
 *     if (cgroup_fork(&group, error) == 0)
 *         cgroup_enter(&group, error), then exec;
 *     cgroup_sweep(&group), wait for the child, cgroup_remove(&group);
 *
 * With no limits there is no cgroup, and every call does nothing but what it must: fork.
 */
#pragma once

#include <poll.h>
#include <sys/types.h>

#include "base/effort.h"
#include "base/text.h"
#include "cgroup/home.h"
#include "cgroup/node.h"

struct cgroup {
    /* What is in force. The caller's own cgroup may have made it tighter than was asked. */
    struct cgroup_limits limits;
    /* The last answer of cgroup_out_of_memory. */
    bool out_of_memory;

    /* The rest is private. */
    struct node nodes[CONTROLLER_COUNT];
    /* Each controller's node and v2's, or NULL. Controllers of one hierarchy share a node. */
    struct node *node_of[CONTROLLER_COUNT];
    struct node *unified;
    struct home home;
    int memory_alarm;
    bool born_inside;
};

#define CGROUP_NONE ((struct cgroup){.limits = CGROUP_NO_LIMITS, .memory_alarm = -1})

/*
 * A limit that cannot be set is an error unless `effort`, which may be NULL, excuses it. This
 * process may move to another cgroup, so call it before starting any child. `group` must not move.
 */
MUST_CHECK int cgroup_create(struct cgroup *group, const struct cgroup_limits *limits,
                             struct best_effort *effort, struct error *error);

bool cgroup_exists(const struct cgroup *group);
/* Whether this process may be in the cgroup of some run. */
bool cgroup_is_in_run(void);

/* fork(2) for a process with one thread. In v2 it saves cgroup_enter a wait of milliseconds. */
MUST_CHECK pid_t cgroup_fork(struct cgroup *group, struct error *error);
/* For the child of any fork, before it has threads. */
MUST_CHECK int cgroup_enter(const struct cgroup *group, struct error *error);

/* Opens the list of the processes inside, one id a line. Gives -1 if there is no cgroup. */
int cgroup_open_members(const struct cgroup *group);
/* Puts a process, with all its threads, where a child of this one would be after cgroup_enter. */
MUST_CHECK int cgroup_adopt(const struct cgroup *group, pid_t pid, struct error *error);
/* Moves a process out, to where this one is. */
void cgroup_release(const struct cgroup *group, pid_t pid);

/* Wakes poll(2) when cgroup_out_of_memory may have become true, until that is called. */
struct pollfd cgroup_memory_alarm(const struct cgroup *group);
/* Whether the kernel has had to kill a process to keep the memory limit. */
bool cgroup_out_of_memory(struct cgroup *group);

/* Each is -1 where the cgroup does not know it. */
struct cgroup_usage {
    int64_t peak_bytes;
    int64_t user_us;
    int64_t system_us;
    int64_t refused_forks;
    /* For any shortage, the whole host's included. */
    int64_t oom_kills;
};

struct cgroup_usage cgroup_usage(const struct cgroup *group);

/* Raises the memory limit, if there is one, by `bytes` above what `limits` says. */
void cgroup_spare_memory(const struct cgroup *group, uint64_t bytes);
/* Helps a kill along: nothing more can fork, and no quota slows the dying. */
void cgroup_shut(const struct cgroup *group);
/* Kills whatever is still inside, and removes the cgroup. Warns if it cannot. */
void cgroup_remove(struct cgroup *group);
/* Removes what killed runs left beside this one. Best called while the child starts. */
void cgroup_sweep(const struct cgroup *group);

/*
 * Tries each limit in a child process, and adds one line without a newline: which ones work for
 * this user, and how to get the rest. Returns whether all do.
 */
bool cgroup_describe(struct text *line);
