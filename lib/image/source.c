#include "image/source.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

int source_add_image(struct image *image, struct blobs *blobs, struct error *error)
{
    AUTO_MANIFEST struct manifest manifest = {0};
    if (manifest_load(&blobs->documents, &manifest, error) < 0)
        return -1;
    vec_each (layer, &manifest.layers) {
        const struct unpacked *found = blobs->layer(blobs, layer->path, error);
        if (found == NULL || digest_check(&layer->stored, &found->stored, error) < 0 ||
            digest_check(&layer->uncompressed, &found->uncompressed, error) < 0 ||
            layer_merge(image, &found->layer, error) < 0)
            return fail_prefix(error, "layer %.200s", layer->path);
    }
    text_truncate(&image->settings, 0);
    text_add_n(&image->settings, text_string(&manifest.settings), manifest.settings.length);
    return 0;
}

/* An image as a directory, of which only the files that it needs are read. */
struct layout {
    struct blobs blobs;
    struct image *image;
    int directory;
    struct unpacked current;
};

/* A manifest chooses the path, so that must stay inside and must not be a pipe. */
static int open_blob(const struct layout *layout, const char *path)
{
    AUTO_CLOSE int fd =
        open_resolving(layout->directory, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, RESOLVE_BENEATH);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    errno = EINVAL;
    return S_ISREG(status.st_mode) ? fd_take(&fd) : -1;
}

static int read_document(struct documents *documents, const char *path, struct text *contents,
                         struct error *error)
{
    AUTO_CLOSE int fd = open_blob((struct layout *)documents, path);
    if (fd < 0 && errno == ENOENT)
        return 0;
    if (fd < 0 || read_all(fd, DOCUMENT_MOST, contents) < 0)
        return fail_errno(error, "cannot read %.200s", path);
    return 1;
}

static const struct unpacked *read_layer(struct blobs *blobs, const char *path, struct error *error)
{
    struct layout *layout = (struct layout *)blobs;
    AUTO_CLOSE int fd = open_blob(layout, path);
    if (fd < 0) {
        error_set_errno(error, "cannot read");
        return NULL;
    }
    AUTO_FREE struct file_stream *file = file_stream_new(fd);
    layer_free(&layout->current.layer);
    if (unpack_blob(layout->image, &file->stream, &layout->current, error) < 0)
        return NULL;
    return &layout->current;
}

static int add_directory(struct image *image, int directory, struct error *error)
{
    struct layout layout = {
        .blobs = {{read_document}, read_layer}, .image = image, .directory = directory};
    if (describes_image(&layout.blobs.documents)) {
        const int result = source_add_image(image, &layout.blobs, error);
        layer_free(&layout.current.layer);
        return result;
    }
    AUTO_LAYER struct layer layer = {0};
    if (unpack_directory(image, directory, &layer, error) < 0)
        return -1;
    return layer_merge(image, &layer, error);
}

static int add_open(struct image *image, int fd, struct error *error)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(error, "cannot read");
    if (S_ISDIR(status.st_mode))
        return add_directory(image, fd, error);
    AUTO_FREE struct file_stream *file = file_stream_new(fd);
    return source_add_archive(image, &file->stream, error);
}

int source_manifest(const char *path, struct manifest *manifest, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct layout layout = {.blobs = {{read_document}}, .directory = fd};
    return fd < 0 ? fail_errno(error, "cannot read %s", path)
                  : manifest_load(&layout.blobs.documents, manifest, error);
}

int source_add(struct image *image, const char *path, struct error *error)
{
    return source_add_as(image, path, NULL, error);
}

int source_add_as(struct image *image, const char *path, const char *title, struct error *error)
{
    const bool is_stdin = str_equal(path, "-");
    AUTO_CLOSE int fd = is_stdin ? -1 : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (add_open(image, is_stdin ? STDIN_FILENO : fd, error) < 0)
        return fail_prefix(error, "%s", title ? title : is_stdin ? "standard input" : path);
    return 0;
}
