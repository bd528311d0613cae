/*
 * The view's /proc is read-only, since root owns its global files even without capabilities. When
 * a process opens one of a few harmless files of its own, or of another of the command's, for
 * writing, process 1 opens it instead. Where the policy allows ptrace, a debugger gets `mem` too.
 */
#pragma once

#include "ns/intercept.h"
#include "plan/plan.h"

/* Whether a path is one of those files, as the command would name it. Pure. */
bool own_proc_is_harmless(const char *path);
/*
 * Gives whether it has answered the call. `writable` starts as -1, and keeps a mount that nothing
 * else can reach.
 */
bool own_proc_answer(int *writable, int listener, const struct plan *plan,
                     const struct write_call *call);
