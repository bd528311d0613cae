/*
 * What becomes of a command's change to a protected path. A direct run, a held sandbox and the
 * write-back of a copy all ask here.
 */
#pragma once

#include "base/text.h"
#include "guard/guard.h"

enum {
    /* A protected file that is larger is withheld unread. */
    LARGEST_ADMITTED = 16 << 20
};

/* A regular file or a link, whose content is its target. A mode of 0 is no file. */
struct version {
    mode_t mode;
    struct text content;
};

void version_free(struct version *version);
#define AUTO_VERSION __attribute__((cleanup(version_free)))
struct version version_copy(const struct version *version);
/* Of the permissions, only the owner's right to execute counts, as in git. */
bool version_equal(const struct version *a, const struct version *b);

struct proposal {
    /* Absolute, and through no link. */
    const char *path;
    /* What the command was shown, what it made of that, and what the host has now. */
    const struct version *seen;
    const struct version *made;
    const struct version *host;
};

struct admission {
    enum {
        /* The host is to have `made`. */
        ADMIT_WHOLE,
        /* The host is to have `merged`, which lacks what `dropped` lists. */
        ADMIT_MERGED,
        /* The host keeps what it has. */
        ADMIT_NONE,
    } verdict;
    struct text merged;
    struct strlist dropped;
};

void admission_free(struct admission *admission);
#define AUTO_ADMISSION __attribute__((cleanup(admission_free)))

struct known_history {
    char *common_dir;
    struct strlist tips;
};

/* What the host had before an admitted change. The command may put it back, as `git stash` does. */
struct former {
    char *path;
    struct version version;
};

/* Set `guards`, and leave the rest zero. */
struct judge {
    struct guards *guards;
    /* Gives a socket to cordon-history, or -1. NULL starts one from this process. */
    int (*connect)(void *context, struct error *error);
    void *context;
    bool connected;
    int history;
    /* Why history could not be asked, until the user has been told. */
    struct error trouble;
    VEC(struct known_history) histories;
    VEC(struct former) formers;
};

void judge_close(struct judge *judge);
/* The socket to cordon-history, which the first call starts; or -1. */
int judge_history(struct judge *judge);

/*
 * Takes note of where each repository's history ends. Call it before the command can add to that.
 */
void judge_begin(struct judge *judge);
/* Drops those notes, for the next command. */
void judge_forget(struct judge *judge);
/* What the host last had at a path before an admitted change, or NULL. */
const struct version *judge_former(const struct judge *judge, const char *path);
void judge_admit(struct judge *judge, const struct proposal *proposal, struct admission *admission);
/*
 * Once the last word on a proposal is said, and it was not admitted whole: adds a line for the user
 * to `lines`, writes the event, and keeps git from undoing a tracked file that the host lacks.
 * `kept` is where the command's version can be found, or NULL. True if git was so kept.
 */
bool judge_conclude(struct judge *judge, const struct proposal *proposal,
                    const struct admission *admission, const char *kept, struct text *lines);
/* Only that last part, for a caller that has named the file itself. Ends its sentence in `line`. */
bool judge_overlook(struct judge *judge, const struct proposal *proposal, struct text *line);

/* What a command is to see of a protected file. False if that is the file as it is. */
bool admit_show(const struct guards *guards, const char *path, const char *content,
                struct text *shown);
