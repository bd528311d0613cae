/*
 * The scratch directory that a workspace gets when the policy names none. A command is granted NAME
 * alone, so it cannot change the notes beside it:
 *
 *     NAME              the scratch: eight hexadecimal digits
 *     NAME.workspace    a link to the workspace that owns it, so that two with one hash never share
 *     NAME.volume       a link whose text says which file system the workspace was on
 *     NAME.lock         runs share a lock on it; cordon-gc takes it alone, and removes it last
 *     swept             its time is when a run last started a sweep
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define SCRATCH_STORE "scratch"
#define SCRATCH_WORKSPACE ".workspace"
#define SCRATCH_VOLUME ".volume"
#define SCRATCH_LOCK ".lock"

/* The path, which may not exist yet. It stays locked until this process ends or executes. */
char *scratch_claim(const char *workspace, struct error *error);
/* The descriptor of that lock, or -1: for a program that closes the rest, and stays. */
int scratch_lock_fd(void);

/* The text of one of the links, or NULL. */
char *scratch_note(const char *scratch, const char *suffix);
/* Names the file system that a real path is on, and where that is mounted. NULL if unknown. */
char *scratch_volume_of(const char *path);
/* Brings NAME.volume up to date, if it can. */
void scratch_note_volume(const char *scratch, const char *workspace);

/* Whether it is time to look for the scratch of deleted workspaces. If so, the caller must. */
bool scratch_take_sweep(void);
