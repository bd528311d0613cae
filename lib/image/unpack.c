#include "image/unpack.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "image/decompress.h"

/* What ext4 can hold. */
enum {
    MAJOR_MOST = 0xfff,
    MINOR_MOST = 0xfffff
};

static int copy_data(struct image *image, struct reader *tar, struct node *node,
                     struct error *error)
{
    node->size = (uint64_t)archive_entry_size(tar->entry);
    if (node->size > FILE_SIZE_MOST)
        return fail(error, "it is too large for ext4");
    store_begin(&image->store, &node->contents);
    const void *bytes;
    uint64_t offset;
    ssize_t length;
    while ((length = reader_data(tar, &bytes, &offset, error)) > 0) {
        if (store_write(&image->store, &node->contents, offset, bytes, (size_t)length, error) < 0)
            return -1;
        image_show_progress(image);
    }
    return length < 0 ? -1 : store_finish(&image->store, &node->contents, error);
}

static int copy_metadata(struct image *image, struct archive_entry *entry, struct node *node,
                         struct error *error)
{
    if ((uint64_t)archive_entry_uid(entry) >= UINT32_MAX ||
        (uint64_t)archive_entry_gid(entry) >= UINT32_MAX)
        return fail(error, "its owner is out of range");
    node->mode = archive_entry_mode(entry) & (S_IFMT | ALLPERMS);
    node->uid = (uid_t)archive_entry_uid(entry);
    node->gid = (gid_t)archive_entry_gid(entry);
    node->modified = (struct timespec){archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)};

    const char *name;
    const void *value;
    size_t length;
    archive_entry_xattr_reset(entry);
    while (archive_entry_xattr_next(entry, &name, &value, &length) == ARCHIVE_OK)
        node_add_attribute(image, node, name, value, length);
    return 0;
}

static int fill_node(struct image *image, struct reader *tar, struct node *node,
                     struct error *error)
{
    struct archive_entry *entry = tar->entry;
    if (copy_metadata(image, entry, node, error) < 0)
        return -1;
    const char *target = archive_entry_symlink(entry);
    const dev_t major = archive_entry_rdevmajor(entry), minor = archive_entry_rdevminor(entry);
    switch (node->mode & S_IFMT) {
    case S_IFREG:
        return copy_data(image, tar, node, error);
    case S_IFLNK:
        if (target == NULL || *target == '\0' || strlen(target) >= PATH_MAX)
            return fail(error, "the link's target is empty or too long");
        node->mode |= ACCESSPERMS;
        node->size = strlen(target);
        node->target = image_copy(image, target, node->size);
        return 0;
    case S_IFCHR:
    case S_IFBLK:
        if (major > MAJOR_MOST || minor > MINOR_MOST)
            return fail(error, "its device number is out of range");
        node->device = makedev((unsigned)major, (unsigned)minor);
        return 0;
    case S_IFDIR:
    case S_IFIFO:
        return 0;
    default:
        return fail(error, "it is of no known type");
    }
}

/* The store counts files' data. This also bounds headers, padding and data that nobody wants. */
static ssize_t pull_metered(struct stream *stream, const void **bytes, struct error *error)
{
    const struct meter *meter = (struct meter *)stream;
    struct image *image = meter->image;
    const ssize_t length = meter->source->pull(meter->source, bytes, error);
    image->expanded += length > 0 ? (uint64_t)length : 0;
    /* A layer in an archive passes twice. */
    if (image->expanded <=
        2 * (image->store.limit + image->entries) * BLOCK_BYTES + TAR_PADDING_MOST)
        return length;
    image->store.broken = true;
    return fail(error, "the sources expand past the limit; see --size");
}

struct meter meter_over(struct image *image, struct stream *source)
{
    return (struct meter){.stream = {pull_metered}, .image = image, .source = source};
}

int unpack_entry(struct image *image, struct reader *tar, struct layer *layer, struct error *error)
{
    const char *name = archive_entry_pathname(tar->entry);
    struct node *node;
    if (layer_add(image, layer, name, archive_entry_hardlink(tar->entry), &node, error) < 0)
        return -1;
    if (node != NULL && fill_node(image, tar, node, error) < 0)
        return fail_prefix(error, "%.500s", name);
    return 0;
}

int unpack_blob(struct image *image, struct stream *blob, struct unpacked *result,
                struct error *error)
{
    struct digest_stream stored = digest_stream_over(blob);
    AUTO_DECOMPRESSOR struct decompressor decompressor = {0};
    if (decompressor_open(&decompressor, &stored.stream, error) < 0)
        return -1;
    struct digest_stream uncompressed = digest_stream_over(decompressor.output);
    struct meter plain =
        meter_over(image, decompressor.compressed ? &uncompressed.stream : decompressor.output);

    AUTO_READER struct reader tar = {0};
    if (reader_open(&tar, READ_LAX_TAR, &plain.stream, error) < 0)
        return -1;
    int more;
    while ((more = reader_next(&tar, error)) > 0) {
        if (unpack_entry(image, &tar, &result->layer, error) < 0)
            return -1;
    }
    if (more < 0 || stream_drain(&plain.stream, TAR_PADDING_MOST, error) < 0 ||
        stream_drain(&stored.stream, TAR_PADDING_MOST, error) < 0)
        return -1;
    result->stored = digest_stream_result(&stored);
    result->uncompressed =
        decompressor.compressed ? digest_stream_result(&uncompressed) : result->stored;
    return 0;
}
