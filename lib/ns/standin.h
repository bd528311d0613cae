/* Keeps a stand-in and the host's file in step, as far as the command's changes are admitted. */
#pragma once

#include "ns/covers.h"

struct standins {
    struct covers covers;
    struct judge judge;
    /* For the user. */
    struct text lines;
    /* Something has changed on the host that may change what is guarded. */
    bool guards_changed;
};

/* Puts a private copy on a protected file that is covered. These set errno. */
int standin_open(struct standins *standins, struct cover *cover);
/* Covers a protected file with a private copy at once, so that the original is never seen. */
struct cover *standin_add(struct standins *standins, const char *path);
/* Makes a protected file, or a lock, that the command alone has. */
struct cover *standin_create(struct standins *standins, const char *path, enum cover_kind kind,
                             mode_t mode);

/*
 * Writes what is admitted to the host, and the host's changes to the stand-in. A file that is open
 * for writing waits, and leaves the cover unsettled, unless this is the `last` word on a command.
 */
void standin_sync(struct standins *standins, struct cover *cover, bool last);
/* Tells of what is withheld, once. A cover with nothing of the host's under it goes. */
void standin_conclude(struct standins *standins, struct cover *cover);
/* In restat.c: has git take the host's files for those it knows, or else their stand-ins. */
void standins_restat(struct standins *standins, bool for_host);
