/* Gets several files of a repository at once, through redirects, challenges and broken lines. */
#pragma once

#include "image/digest.h"
#include "pull/session.h"

struct download {
    /* "manifests/..." or "blobs/...". */
    const char *path;
    /* What it must hash to; empty for a tag. */
    struct digest digest;
    /* The most bytes that it may have. */
    uint64_t size;
    /* It goes into `contents`, or if that is NULL into the new file `file` of `directory`. */
    struct text *contents;
    int directory;
    const char *file;
};

/* Keeps connections open from one call to the next. */
struct downloader {
    struct pull_session *session;
    CURLM *multi;
    bool show_progress;
};

void downloader_init(struct downloader *downloader, struct pull_session *session,
                     bool show_progress);
void downloader_free(struct downloader *downloader);
#define AUTO_DOWNLOADER __attribute__((cleanup(downloader_free)))

/* On failure error->code is ENOENT if the registry has no such file, and EACCES if it refused. */
MUST_CHECK int download_all(struct downloader *downloader, const struct download *downloads,
                            size_t count, struct error *error);
