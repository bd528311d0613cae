/*
 * Looking at the workspace. Everything here takes an open directory and one name in it, and
 * follows no symbolic link, so nothing can lead outside.
 */
#pragma once

#include "changes/shelter.h"
#include "changes/tree.h"

struct workspace {
    int fd;
    /* Its real path, and the policy's guards. */
    const char *path;
    const struct guards *guards;
    /* Nanoseconds. What was changed at this time or later is a conflict. */
    uint64_t since;
};

#define NO_CONFLICTS UINT64_MAX

/* Fills in the host's part of the facts. `directory` may be -1, for one that is not there yet. */
struct sighting host_look(int directory, const char *name, struct entry_facts *facts);
/* Fills in the policy's part, after the host's. `path` is relative to the workspace. */
void host_shelter(const struct workspace *workspace, const char *path, struct entry_facts *facts);
/* An O_PATH descriptor of a directory. Sets errno only. */
int host_enter(int directory, const char *name);
bool is_recent(const struct workspace *workspace, struct timespec time);
/* Whether a path still has the same file, or is still empty. */
bool host_is_unchanged(int directory, const char *name, const struct sighting *before);
/* Whether the workspace already has just this. `layer` holds its data. */
bool host_has_content(int directory, const char *name, const struct content *content, int layer);

/* What deleting a directory would take with it. */
struct survey {
    enum refusal refusal;
    /* Something in it is recent by its change time, and by its modification time as well. */
    bool changed;
    bool written;
};

/* `path` is the directory's, and is as it was on return. */
void host_survey(const struct workspace *workspace, int directory, const char *name,
                 struct text *path, struct survey *survey);
