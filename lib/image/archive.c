/*
 * A tar archive, read once from start to end.
 *
 * An image's manifest usually comes last, so each blob is unpacked as it passes, and only then is
 * it known which ones count and in what order. The archive is an image if it has blobs and nothing
 * foreign came before them. Otherwise it is a layer itself.
 */
#include "image/source.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "image/decompress.h"

enum {
    BLOBS_MOST = 16384,
    LINKS_MOST = 8
};

struct blob {
    const char *path;
    /* One of these: where it links to, its JSON, why it is no layer, or the layer. */
    const char *link;
    const char *document;
    const char *problem;
    struct unpacked unpacked;
};

struct bundle {
    struct blobs blobs;
    struct image *image;
    VEC(struct blob) found;
    /* Every entry that is not a blob. */
    struct layer files;
    bool foreign;
};

static bool is_blob_path(const char *path)
{
    if (str_after(path, "blobs/sha256/") || strchr(path, '/') == NULL)
        return *digest_in_path(path).hex != '\0';
    return digest_starts(path) &&
           str_list_has("/layer.tar,/json,/VERSION", ',', path + DIGEST_DIGITS);
}

static bool is_image_file(const char *path)
{
    return str_list_has("oci-layout,index.json,manifest.json,repositories", ',', path);
}

static const struct blob *find_blob(const struct bundle *bundle, const char *raw_path)
{
    for (int links = 0; links < LINKS_MOST; links++) {
        struct layer_name name;
        layer_name_parse(raw_path, &name);
        const struct blob *match = NULL;
        vec_each (blob, &bundle->found) {
            if (name.kind == NAME_PLAIN && str_equal(blob->path, name.path))
                match = blob;
        }
        if (match == NULL || match->link == NULL)
            return match;
        raw_path = match->link;
    }
    return NULL;
}

static int read_document(struct documents *documents, const char *path, struct text *contents,
                         struct error *error)
{
    struct bundle *bundle = (struct bundle *)documents;
    const struct blob *blob = find_blob(bundle, path);
    if (blob != NULL && blob->document == NULL)
        return fail(error, "%.200s is not JSON, or is too large", path);
    if (blob != NULL) {
        text_add(contents, blob->document);
        return 1;
    }
    vec_each (entry, &bundle->files) {
        const struct node *node = entry->node;
        if (node == NULL || !S_ISREG(node->mode) || !str_equal(entry->path, path))
            continue;
        if (node->size > DOCUMENT_MOST)
            return fail(error, "%.200s is too large", path);
        AUTO_FREE char *bytes = mem_alloc(node->size + 1);
        if (store_read(&bundle->image->store, &node->contents, bytes, node->size, error) < 0)
            return -1;
        text_add_n(contents, bytes, node->size);
        return 1;
    }
    return 0;
}

static const struct unpacked *get_layer(struct blobs *blobs, const char *path, struct error *error)
{
    const struct blob *blob = find_blob((struct bundle *)blobs, path);
    if (blob != NULL && blob->document == NULL && blob->problem == NULL)
        return &blob->unpacked;
    error_set(error, "%s",
              blob == NULL    ? "it is missing"
              : blob->problem ? blob->problem
                              : "it is not a tar archive");
    return NULL;
}

static const char *keep(struct image *image, const char *string)
{
    return image_copy(image, string, strlen(string));
}

/* A blob that is no layer may be one that nothing needs, so its problem waits. */
static int read_blob_data(struct image *image, struct reader *tar, struct blob *blob,
                          struct error *error)
{
    AUTO_TEXT struct text small = {0};
    struct memory_stream memory;
    struct stream *stream = &tar->data;
    if (archive_entry_size(tar->entry) <= DOCUMENT_MOST) {
        if (stream_collect(stream, DOCUMENT_MOST, &small, error) < 0)
            return -1;
        const char *text = text_string(&small);
        if (text[strspn(text, " \t\r\n")] == '{' && strlen(text) == small.length) {
            blob->document = keep(image, text);
            return 0;
        }
        memory = memory_stream_over(text, small.length);
        stream = &memory.stream;
    }
    if (unpack_blob(image, stream, &blob->unpacked, error) == 0)
        return 0;
    if (image->store.broken)
        return -1;
    blob->problem = keep(image, error->text);
    /* If the archive itself is at fault, say so now. */
    struct error later;
    if (stream_drain(&tar->data, UINT64_MAX, &later) == 0)
        return 0;
    *error = later;
    return -1;
}

static int read_blob(struct bundle *bundle, struct reader *tar, const char *path,
                     struct error *error)
{
    if (bundle->found.count == BLOBS_MOST)
        return fail(error, "the image has more than %d blobs", BLOBS_MOST);
    if (image_count_entry(bundle->image, error) < 0)
        return -1;
    vec_push(&bundle->found, (struct blob){.path = keep(bundle->image, path)});
    struct blob *blob = &bundle->found.items[bundle->found.count - 1];
    const char *symlink = archive_entry_symlink(tar->entry);
    const char *hardlink = archive_entry_hardlink(tar->entry);
    if (symlink != NULL || hardlink != NULL) {
        AUTO_FREE char *link = symlink ? str_format("%s/../%s", path, symlink) : str_copy(hardlink);
        blob->link = keep(bundle->image, link);
    } else if (read_blob_data(bundle->image, tar, blob, error) < 0) {
        return fail_prefix(error, "layer %s", path);
    }
    return 0;
}

static int read_entry(struct bundle *bundle, struct reader *tar, struct error *error)
{
    if (!bundle->foreign && archive_entry_filetype(tar->entry) != AE_IFDIR) {
        struct layer_name name;
        layer_name_parse(archive_entry_pathname(tar->entry), &name);
        if (name.kind == NAME_PLAIN && is_blob_path(name.path))
            return read_blob(bundle, tar, name.path, error);
        bundle->foreign =
            bundle->found.count == 0 && (name.kind != NAME_PLAIN || !is_image_file(name.path));
    }
    return unpack_entry(bundle->image, tar, &bundle->files, error);
}

static int read_bundle(struct bundle *bundle, struct stream *stream, struct error *error)
{
    AUTO_DECOMPRESSOR struct decompressor decompressor = {0};
    AUTO_READER struct reader tar = {0};
    if (decompressor_open(&decompressor, stream, error) < 0)
        return -1;
    struct meter plain = meter_over(bundle->image, decompressor.output);
    if (reader_open(&tar, READ_TAR, &plain.stream, error) < 0)
        return -1;
    int more;
    while ((more = reader_next(&tar, error)) > 0) {
        if (read_entry(bundle, &tar, error) < 0)
            return -1;
    }
    /* The compression's checksum is at the very end, and a writer should not get SIGPIPE. */
    return more < 0 ? -1 : stream_drain(decompressor.output, TAR_PADDING_MOST, error);
}

/* An image whose blobs were taken for files must not become a root that holds those files. */
static int merge_files(struct bundle *bundle, struct error *error)
{
    if (describes_image(&bundle->blobs.documents))
        return fail(error, "it is an image, but has no blobs or has other files before them; "
                           "extract it, and name the directory");
    return layer_merge(bundle->image, &bundle->files, error);
}

int source_add_archive(struct image *image, struct stream *stream, struct error *error)
{
    struct bundle bundle = {.blobs = {{read_document}, get_layer}, .image = image};
    int result = read_bundle(&bundle, stream, error);
    if (result == 0)
        result = bundle.found.count > 0 ? source_add_image(image, &bundle.blobs, error)
                                        : merge_files(&bundle, error);
    vec_each (blob, &bundle.found)
        layer_free(&blob->unpacked.layer);
    free(bundle.found.items);
    layer_free(&bundle.files);
    return result;
}
