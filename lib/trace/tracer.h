/*
 * Following a command and all that it starts, under the filter of seccomp/traced.h.
 *
 * This is ptrace rather than a seccomp listener, which never learns how a call turned out, and
 * makes calls such as stat fail with EINTR. The tracer must be an ancestor, for Yama's sake.
 */
#pragma once

#include <sys/types.h>

#include "confine/traced.h"

struct tracer_hooks {
    /* A call that the filter allows. Returns state for `finished`, or NULL not to hear of it. */
    void *(*starting)(void *context, pid_t thread, const struct seccomp_data *call);
    /* `result` is as the kernel gives it; -EINTR if the thread died. Frees the state. */
    void (*finished)(void *context, pid_t thread, void *state, long result);
    /* A call that the filter refuses, or with SECCOMP_RET_LOG would. */
    void (*refused)(void *context, pid_t thread, const struct seccomp_data *call);
    void *context;
};

struct unfinished {
    pid_t thread;
    /* NULL if the hooks are not to hear of its end. */
    void *state;
    /* Whether the sixth argument was changed for nswrap's listener, and from what. */
    bool is_marked;
    uint64_t sixth;
};

struct tracer {
    struct tracer_hooks hooks;
    /* The filter as it would be without a tracer. */
    struct filter filter;
    VEC(struct unfinished) unfinished;
};

/* What is traced is killed if this process ends first. */
MUST_CHECK int tracer_attach(const struct tracer *tracer, pid_t pid, struct error *error);
/* Takes what waitpid(2) with __WALL has said of any process. */
void tracer_step(struct tracer *tracer, pid_t thread, int wait_status);

/* Copies up to `size` bytes of a stopped thread's memory, and gives how many there were. */
size_t tracee_read(pid_t thread, uint64_t address, void *bytes, size_t size);
