/*
 * Looking at the workspace. Everything here takes an open directory and one name in it, and
 * follows no symbolic link, so nothing can lead outside.
 */
#pragma once

#include "changes/tree.h"
#include "guard/admit.h"

struct workspace {
    int fd;
    /* Its real path, and the policy's guards. */
    const char *path;
    const struct guards *guards;
    /* When the command began, in nanoseconds; or NO_CONFLICTS. */
    uint64_t since;
    /* Decides on changes to protected paths, by the same guards. */
    struct judge *judge;
    /*
     * The versions that the copy was made from, or NULL. If it lacks the root it is only a part,
     * and another path is a conflict if it was changed after `since`.
     */
    const struct ledger *baseline;
    /* In a held copy: when the earliest other command began whose changes the layer may have. */
    uint64_t others_since;
};

#define NO_CONFLICTS UINT64_MAX

/* Fills in the host's part of the facts. `directory` may be -1, for one that is not there yet. */
struct stamp host_look(int directory, const char *name, struct entry_facts *facts);
/* Fills in the policy's part, after the host's. `path` is relative to the workspace. */
void host_protection(const struct workspace *workspace, const char *path,
                     struct entry_facts *facts);
/* judge_admit, with the history that the workspace has before any change is applied. */
void host_admit(const struct workspace *workspace, const struct proposal *proposal,
                struct admission *admission);
/* Whether what is at a protected path may go. A directory's entries are yet to be judged. */
bool host_may_remove(const struct workspace *workspace, int directory, const char *path,
                     mode_t mode);
/* An O_PATH descriptor of a directory. Sets errno only. */
int host_enter(int directory, const char *name);
bool is_recent(const struct workspace *workspace, uint64_t time);

/* What the baseline has for a path, or NULL. It marks the record to be stored with kept changes. */
const struct known *host_seen(const struct workspace *workspace, const char *path);

enum version_state {
    VERSION_SEEN,
    /* This command saw it, but another that was already running may not have. */
    VERSION_DOUBTED,
    VERSION_UNSEEN,
};

/*
 * Whether the command saw the version that the host has. `moved` says that a parent directory looks
 * recently moved, which counts only where there is no baseline.
 */
enum version_state host_version_state(const struct workspace *workspace, int directory,
                                      const char *path, const struct stamp *host, bool moved);
/* Whether the workspace already has just this. `layer` holds its data. */
bool host_has_content(int directory, const char *name, const struct content *content, int layer);

/*
 * Gives a change that deletes a directory its removals, and their refusal or conflict. `path` is
 * the directory's, and is as it was on return.
 */
void host_survey(const struct workspace *workspace, int directory, const char *name,
                 struct text *path, struct change *change);
