/* A layer's changes to protected paths, which go through guard/admit.h. */
#pragma once

#include "changes/host.h"

/* A change that the judge did not take as it was. The tree owns these. */
struct amendment {
    char *path;
    struct change *change;
    /* For a merge. The others' content is read again when it is needed. */
    struct version seen;
    struct version made;
    /* Nothing protects the file, so all of the difference counts. */
    bool trusting;
    /* No record says what the command was shown, so an edit by the host is a conflict. */
    bool guessed;
    struct admission admission;
};

void amendment_free(struct amendment *amendment);

/* A change, and what is needed to read both sides of it. */
struct site {
    struct change_tree *tree;
    const struct workspace *workspace;
    int layer;
    /* The workspace's directory, or -1; and the change's path in the workspace. */
    int directory;
    const char *path;
    struct change *change;
};

/* False if it is too large: over `most` bytes, or to judge. */
bool content_read(const struct content *content, int layer, size_t most, struct version *version);
bool protected_read(const struct content *content, int layer, struct version *version);
/*
 * Whether a protected path may become this file or link. The change's content is then what may be
 * saved or written, and it may have become idle or a merge.
 */
bool protected_admit(const struct site *site);
/* A configuration file that was shown under one policy is merged under any other too. */
void protected_merge_anyway(const struct site *site);

/* Gives the text that the workspace has now, and the change merged into that. Sets errno only. */
MUST_CHECK int protected_merge(const struct workspace *workspace, struct change *change,
                               const char *path, struct text *host_text, struct text *merged);
/* Names the settings that were dropped. If `applied`, has git overlook what was withheld. */
void protected_conclude(struct change_tree *tree, const struct workspace *workspace, int layer,
                        bool applied);
