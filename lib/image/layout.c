#include "image/layout.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/path.h"

#define MEDIA_TYPE "application/vnd.oci.image."
#define UNFINISHED "layer"

enum {
    PIECE_BYTES = 1 << 20
};

static void list_directory(struct image *image, const struct node *directory, const char *path,
                           struct layer *layer)
{
    struct name_list names = {0};
    directory_names(directory, &names);
    vec_each (name, &names) {
        struct node *node = (*name)->node;
        AUTO_FREE char *joined = str_format("%s%s%s", path, *path ? "/" : "", (*name)->text);
        struct layer_entry entry = {NAME_PLAIN, image_copy(image, joined, strlen(joined))};
        if (node->number != 0) {
            entry.link = layer->items[node->number].path;
        } else {
            entry.node = node;
            node->number = (uint32_t)layer->count;
        }
        vec_push(layer, entry);
        if (S_ISDIR(node->mode))
            list_directory(image, node, entry.path, layer);
    }
    free(names.items);
}

void layer_from_tree(struct image *image, struct layer *layer)
{
    vec_push(layer, (struct layer_entry){NAME_PLAIN, "", image->root});
    list_directory(image, image->root, "", layer);
}

struct packing {
    const struct store *store;
    struct archive *tar;
    int fd;
    struct digest_stream hash;
    uint8_t piece[PIECE_BYTES];
};

static la_ssize_t write_out(struct archive *tar, void *context, const void *bytes, size_t length)
{
    struct packing *packing = context;
    sha256_update(&packing->hash.context, length, bytes);
    if (write_all(packing->fd, bytes, length) == 0)
        return (la_ssize_t)length;
    archive_set_error(tar, errno, "%s", strerror(errno));
    return -1;
}

/* Where an extent ends in its file. */
static uint64_t end_of(const struct node *node, const struct extent *extent)
{
    const uint64_t end = ((uint64_t)extent->logical + extent->count) * BLOCK_BYTES;
    return end < node->size ? end : node->size;
}

static void describe_node(const struct store *store, const struct node *node,
                          struct archive_entry *header)
{
    archive_entry_set_mode(header, node->mode);
    archive_entry_set_uid(header, node->uid);
    archive_entry_set_gid(header, node->gid);
    archive_entry_set_mtime(header, node->modified.tv_sec, node->modified.tv_nsec);
    for (const struct attribute *item = node->attributes; item != NULL; item = item->next)
        archive_entry_xattr_add_entry(header, item->name, item->value, item->length);
    if (S_ISLNK(node->mode))
        archive_entry_set_symlink(header, node->target);
    if (S_ISCHR(node->mode) || S_ISBLK(node->mode))
        archive_entry_set_rdev(header, node->device);
    if (!S_ISREG(node->mode))
        return;
    archive_entry_set_size(header, (la_int64_t)node->size);
    for (uint32_t i = 0; i < node->contents.count; i++) {
        const struct extent *extent = &store->extents.items[node->contents.first + i];
        const uint64_t start = (uint64_t)extent->logical * BLOCK_BYTES;
        archive_entry_sparse_add_entry(header, (la_int64_t)start,
                                       (la_int64_t)(end_of(node, extent) - start));
    }
    if (node->contents.count == 0 && node->size > 0)
        archive_entry_sparse_add_entry(header, (la_int64_t)node->size, 0);
}

/* libarchive wants bytes for a hole too, and does not look at them. For one, `from` is -1. */
static int pack_range(struct packing *packing, off_t from, uint64_t length)
{
    for (uint64_t done = 0; done < length; done += PIECE_BYTES) {
        const size_t size = length - done < PIECE_BYTES ? length - done : PIECE_BYTES;
        if (from >= 0 &&
            pread(packing->store->fd, packing->piece, size, from + (off_t)done) != (ssize_t)size) {
            archive_set_error(packing->tar, EIO, "cannot read the image back");
            return -1;
        }
        if (archive_write_data(packing->tar, packing->piece, size) < 0)
            return -1;
    }
    return 0;
}

static int pack_data(struct packing *packing, const struct node *node)
{
    uint64_t at = 0;
    for (uint32_t i = 0; i < node->contents.count; i++) {
        const struct extent *extent = &packing->store->extents.items[node->contents.first + i];
        const uint64_t start = (uint64_t)extent->logical * BLOCK_BYTES;
        if (pack_range(packing, -1, start - at) < 0)
            return -1;
        at = end_of(node, extent);
        if (pack_range(packing, (off_t)extent->physical * BLOCK_BYTES, at - start) < 0)
            return -1;
    }
    /* It writes the map of holes with the first byte, so a file that is one hole needs a byte. */
    return at == 0 && node->size > 0 ? pack_range(packing, -1, 1) : 0;
}

static int pack_entry(struct packing *packing, const struct layer_entry *entry)
{
    const struct node *node = entry->node;
    if (node != NULL && S_ISSOCK(node->mode))
        return 0;
    const char *base = path_base(entry->path);
    AUTO_FREE char *name = str_format("./%.*s%s%s", (int)(base - entry->path), entry->path,
                                      entry->kind == NAME_WHITEOUT ? WHITEOUT_PREFIX : "", base);
    struct archive_entry *header = archive_entry_new();
    if (header == NULL)
        out_of_memory();
    archive_entry_set_pathname(header, name);
    archive_entry_set_mode(header, S_IFREG);
    archive_entry_set_size(header, 0);
    if (entry->link != NULL)
        archive_entry_set_hardlink(header, entry->link);
    if (node != NULL)
        describe_node(packing->store, node, header);
    const int status = archive_write_header(packing->tar, header);
    archive_entry_free(header);
    if (status < ARCHIVE_WARN)
        return -1;
    return node != NULL && S_ISREG(node->mode) ? pack_data(packing, node) : 0;
}

static int pack_layer(struct packing *packing, const struct layer *layer)
{
    if (archive_write_set_format_pax(packing->tar) != ARCHIVE_OK ||
        archive_write_set_options(packing->tar, "hdrcharset=BINARY,xattrheader=LIBARCHIVE") !=
            ARCHIVE_OK ||
        archive_write_set_bytes_per_block(packing->tar, PIECE_BYTES / 8) != ARCHIVE_OK ||
        archive_write_set_bytes_in_last_block(packing->tar, 1) != ARCHIVE_OK ||
        archive_write_open(packing->tar, packing, NULL, write_out, NULL) != ARCHIVE_OK)
        return -1;
    vec_each (entry, layer) {
        if (pack_entry(packing, entry) < 0)
            return -1;
    }
    return archive_write_close(packing->tar) == ARCHIVE_OK ? 0 : -1;
}

int layout_add_layer(struct image *image, const struct layer *layer, int blobs,
                     struct manifest *manifest, struct error *error)
{
    if (store_flush(&image->store, error) < 0)
        return -1;
    AUTO_CLOSE int fd = openat(blobs, UNFINISHED, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(error, "cannot write a layer");
    AUTO_FREE struct packing *packing = mem_alloc(sizeof(*packing));
    packing->store = &image->store;
    packing->fd = fd;
    packing->hash = digest_stream_over(NULL);
    packing->tar = archive_write_new();
    if (packing->tar == NULL)
        out_of_memory();
    const int result = pack_layer(packing, layer);
    const char *why = archive_error_string(packing->tar);
    if (result < 0)
        error_set(error, "cannot write a layer: %s", why ? why : "libarchive has failed");
    archive_write_free(packing->tar);
    if (result < 0)
        return -1;
    const struct digest digest = digest_stream_result(&packing->hash);
    if (renameat(blobs, UNFINISHED, blobs, digest.hex) < 0)
        return fail_errno(error, "cannot write a layer");
    vec_push(&manifest->layers,
             (struct manifest_layer){str_format(LAYOUT_BLOBS "/%s", digest.hex), digest, digest});
    return 0;
}

/* Adds each record that has this prefix, under `key`. */
static void add_records(struct text *out, const struct text *settings, const char *prefix,
                        const char *key)
{
    for (size_t at = 0; at < settings->length; at += strlen(settings->data + at) + 1) {
        const char *value = str_after(settings->data + at, prefix);
        if (value != NULL)
            json_add_string(out, key, value);
    }
}

static void format_config(const struct manifest *manifest, struct text *out)
{
    json_begin_object(out, NULL);
    json_add_string(out, "os", "linux");
    json_add_string(out, "architecture", IMAGE_ARCHITECTURE);
    json_begin_object(out, "config");
    json_begin_array(out, "Env");
    add_records(out, &manifest->settings, "env=", NULL);
    json_end_array(out);
    add_records(out, &manifest->settings, "workdir=", "WorkingDir");
    add_records(out, &manifest->settings, "user=", "User");
    json_end_object(out);
    json_begin_object(out, "rootfs");
    json_add_string(out, "type", "layers");
    json_begin_array(out, "diff_ids");
    vec_each (layer, &manifest->layers) {
        AUTO_FREE char *name = str_format(DIGEST_PREFIX "%s", layer->uncompressed.hex);
        json_add_string(out, NULL, name);
    }
    json_end_array(out);
    json_end_object(out);
    json_end_object(out);
}

static int describe_layer(int directory, const struct manifest_layer *layer, struct text *out,
                          struct error *error)
{
    AUTO_CLOSE int fd = openat(directory, layer->path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    uint8_t first = 0;
    if (fd < 0 || fstat(fd, &status) < 0 || read(fd, &first, 1) < 0)
        return fail_errno(error, "cannot read %s", layer->path);
    const char *type = str_equal(layer->stored.hex, layer->uncompressed.hex) ? MEDIA_TYPE
                           "layer.v1.tar"
                       : first == 0x1f ? MEDIA_TYPE "layer.v1.tar+gzip"
                                       : MEDIA_TYPE "layer.v1.tar+zstd";
    layout_describe(out, NULL, type, &layer->stored, (uint64_t)status.st_size);
    return 0;
}

int layout_finish(int directory, const struct manifest *manifest, struct error *error)
{
    AUTO_TEXT struct text config = {0};
    AUTO_TEXT struct text out = {0};
    struct digest digest;
    format_config(manifest, &config);
    if (layout_put_blob(directory, &config, &digest, error) < 0)
        return -1;
    json_begin_object(&out, NULL);
    json_add_number(&out, "schemaVersion", 2);
    json_add_string(&out, "mediaType", MEDIA_TYPE "manifest.v1+json");
    layout_describe(&out, "config", MEDIA_TYPE "config.v1+json", &digest, config.length);
    json_begin_array(&out, "layers");
    vec_each (layer, &manifest->layers) {
        if (describe_layer(directory, layer, &out, error) < 0)
            return -1;
    }
    json_end_array(&out);
    json_end_object(&out);
    if (layout_put_blob(directory, &out, &digest, error) < 0)
        return -1;
    return layout_write_index(directory, MEDIA_TYPE "manifest.v1+json", &digest, out.length, error);
}
