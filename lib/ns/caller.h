/* A thread of the command that is in a system call. The working directory must be its /proc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Gives how much could be read. */
size_t caller_read(pid_t thread, uint64_t address, void *bytes, size_t size);
/* The caller frees it. NULL if it cannot be read, or is longer than a path. */
char *caller_string(pid_t thread, uint64_t address);
/*
 * The real name in the view, whose root is `root`, of a path argument that need not exist. NULL if
 * it has none, as a pipe has not.
 */
char *caller_path(pid_t thread, int root, int directory, uint64_t address, bool follow);

/* The pid of the thread's process, or 0. */
pid_t caller_process(pid_t thread);
mode_t caller_umask(pid_t thread);
bool caller_is_git(pid_t thread);
/* Whether the start of its command line has one of `words`, which commas separate. */
bool caller_has_argument(pid_t thread, const char *words);
/* False in a sandbox inside this one, where a path may mean something else. */
bool caller_shares_view(pid_t thread);

/*
 * Whether the thread is surely out of system call `number`. `runtime` starts as 0, and is kept from
 * one time of asking to the next.
 */
bool caller_has_returned(pid_t thread, int number, uint64_t *runtime);
