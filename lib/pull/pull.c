#include "pull/pull.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/program.h"
#include "image/layout.h"
#include "pull/choice.h"
#include "pull/download.h"

struct remote {
    struct repository repository;
    struct downloader *downloader;
};

static int get_document(struct repository *repository, const char *path,
                        const struct digest *digest, struct text *contents, struct error *error)
{
    const struct download download = {path, *digest, DOCUMENT_MOST, contents};
    return download_all(((struct remote *)repository)->downloader, &download, 1, error);
}

/* Whether a spare blob is this layer. One that has rotted, or was cut short, is dropped. */
static bool has_spare(int blobs, const char *spare, const struct descriptor *layer)
{
    struct error ignored;
    AUTO_CLOSE int fd = openat(blobs, spare, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    AUTO_FREE struct file_stream *file = file_stream_new(fd);
    struct digest_stream hash = digest_stream_over(&file->stream);
    if (stream_drain(&hash.stream, layer->size, &ignored) == 0 &&
        str_equal(digest_stream_result(&hash).hex, layer->digest.hex))
        return true;
    unlinkat(blobs, spare, 0);
    return false;
}

/* Layers arrive as spare ones, so the next endpoint goes on from what this one has completed. */
static int get_layers(struct downloader *downloader, const struct choice *choice, uint64_t limit,
                      int blobs, struct error *error)
{
    AUTO_STRLIST struct strlist strings = {0};
    AUTO_FREE struct download *downloads =
        mem_resize(NULL, choice->layers.count + 1, sizeof(*downloads));
    size_t count = 0;
    uint64_t total = 0;
    vec_each (layer, &choice->layers) {
        if (layer->size > limit - total)
            return fail(error, "the layers have more than %" PRIu64 " bytes; see --size", limit);
        total += layer->size;
        char *path = str_format("blobs/" DIGEST_PREFIX "%s", layer->digest.hex);
        char *spare = str_format("%s" LAYOUT_SPARE, layer->digest.hex);
        if (!has_spare(blobs, spare, layer))
            downloads[count++] =
                (struct download){path, layer->digest, layer->size, NULL, blobs, spare};
        strlist_adopt(&strings, path);
        strlist_adopt(&strings, spare);
    }
    return download_all(downloader, downloads, count, error);
}

static int write_layout(const struct choice *choice, int directory, int blobs, struct error *error)
{
    vec_each (layer, &choice->layers) {
        AUTO_FREE char *spare = str_format("%s" LAYOUT_SPARE, layer->digest.hex);
        if (renameat(blobs, spare, blobs, layer->digest.hex) < 0)
            return fail_errno(error, "cannot write %s", layer->digest.hex);
    }
    AUTO_STRLIST struct strlist names = {0};
    if (directory_list(blobs, ".", &names, error) < 0)
        return -1;
    vec_each (name, &names) {
        if (digest_starts(*name) && str_equal(*name + DIGEST_DIGITS, LAYOUT_SPARE))
            unlinkat(blobs, *name, 0);
    }
    struct digest digest;
    if (layout_put_blob(directory, &choice->config, &digest, error) < 0 ||
        layout_put_blob(directory, &choice->manifest, &digest, error) < 0)
        return -1;
    return layout_write_index(directory, choice->manifest_type, &digest, choice->manifest.length,
                              error);
}

static int pull_from(const struct endpoint *endpoint, const struct pull_options *options, int blobs,
                     struct choice *choice, struct error *error)
{
    AUTO_SESSION struct pull_session session;
    pull_session_init(&session, endpoint, options->plain_http);
    AUTO_DOWNLOADER struct downloader downloader;
    downloader_init(&downloader, &session, options->show_progress);
    struct remote remote = {{get_document}, &downloader};
    if (choice_make(&remote.repository, endpoint->reference.version, choice, error) < 0)
        return -1;
    return get_layers(&downloader, choice, options->size, blobs, error);
}

int pull_image(const endpoint_list *endpoints, const struct pull_options *options, int directory,
               struct error *error)
{
    AUTO_CLOSE int blobs = openat(directory, LAYOUT_BLOBS, O_DIRECTORY | O_CLOEXEC);
    if (blobs < 0)
        return fail_errno(error, "cannot open " LAYOUT_BLOBS);
    AUTO_STRLIST struct strlist failures = {0};
    const char *broken = "";
    vec_each (endpoint, endpoints) {
        /* The other name on a host that does not work would only fail as slowly. */
        if (str_equal(endpoint->reference.host, broken))
            continue;
        AUTO_CHOICE struct choice choice = {0};
        if (pull_from(endpoint, options, blobs, &choice, error) == 0)
            return write_layout(&choice, directory, blobs, error);
        const bool is_absent = error->code == ENOENT || error->code == EACCES;
        if (!strlist_has(&failures, error->text))
            strlist_add(&failures, error->text);
        /* An outage must not hand a short name to whoever has it in the next registry. */
        if (!is_absent && !endpoint->is_mirror)
            break;
        broken = is_absent ? "" : endpoint->reference.host;
    }
    AUTO_TEXT struct text all = {0};
    vec_each (failure, &failures)
        text_addf(&all, "%s%s", all.length ? "; then " : "", *failure);
    return fail(error, "%s", text_string(&all));
}
