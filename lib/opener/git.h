/* What git and git-lfs say over HTTP; see gitprotocol-http(5) and gitprotocol-pack(5). Does no I/O.
 */
#pragma once

#include "base/strlist.h"
#include "base/text.h"
#include "net/greeting.h"

enum git_request {
    GIT_NONE,
    /* A GET of the references, or a POST that fetches. */
    GIT_FETCH,
    /* The GET before a push, and the push. */
    GIT_PUSH_START,
    GIT_PUSH,
    /* Its body says whether it is for downloads. */
    GIT_LFS_BATCH,
    GIT_LFS,
};

/* `target` has its query. Whatever a server might take for a push counts as one. */
enum git_request git_classify(const char *method, const char *target, const char *content_type);

/* All zeroes is empty. */
struct git_push {
    struct strlist references;
    /* The first reference that is to be deleted, or NULL. It is one of those. */
    const char *deletion;
    bool wants_report;
    bool wants_bands;
};

/* Reads the commands at the start of a push's body. A signed push is PARSE_BAD. */
enum parse git_parse_push(const void *bytes, size_t length, struct git_push *push);
/* The answer by which git says that each reference was refused, and why. */
void git_write_refusal(const struct git_push *push, const char *why, struct text *body);
/* Whether the whole body of a batch request asks for downloads, however a server reads JSON. */
bool git_batch_downloads(const struct text *body);
