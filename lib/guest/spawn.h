/* The process of one job, in a session of its own, on pipes or a terminal. */
#pragma once

#include <sys/types.h>

#include "guest/agent.h"

struct process {
    pid_t pid;
    /* The other ends of its standard streams, which do not block. The last may be -1. */
    int fds[3];
    /* The master of its terminal, or -1. */
    int terminal;
    /* As in request.h. With a terminal, `pid` is then a leader as in leader.h. */
    bool joined;
};

/* If it cannot start, `pid` is -1, and stream 2 says why if that can be. */
void process_spawn(struct process *process, const struct text *request,
                   const struct machine *machine);
void process_signal(const struct process *process, int signal, bool whole_group);
/* Also after the process itself has been reaped. */
void process_kill_session(const struct process *process);

/* Both do nothing for a descriptor of -1. `size` is as in a RESIZE frame. */
void terminal_resize(int terminal, uint32_t size);
void terminal_end_input(int terminal);
