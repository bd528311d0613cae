#include "changes/writer.h"

#include <archive_entry.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/draft.h"
#include "base/file.h"
#include "base/path.h"

enum {
    BUFFER_BYTES = 1 << 20,
    RECORD_BYTES = 128 << 10
};

static la_ssize_t deliver(struct archive *archive, void *context, const void *bytes, size_t length)
{
    (void)archive;
    struct writer *writer = context;
    if (!writer->sink_failed &&
        writer->sink->put(writer->sink, bytes, length, &writer->sink_error) < 0)
        writer->sink_failed = true;
    return writer->sink_failed ? -1 : (la_ssize_t)length;
}

static int explain(const struct writer *writer, struct error *error)
{
    const char *why = archive_error_string(writer->archive);
    if (writer->sink_failed)
        *error = writer->sink_error;
    else
        error_set(error, "cannot write the layer: %s", why ? why : "libarchive failed");
    return -1;
}

int writer_open(struct writer *writer, struct sink *sink, struct error *error)
{
    *writer = (struct writer){archive_write_new(), sink, .buffer = mem_alloc(2 * BUFFER_BYTES)};
    struct archive *archive = writer->archive;
    if (archive == NULL)
        out_of_memory();
    if (archive_write_set_format_pax(archive) != ARCHIVE_OK ||
        archive_write_set_options(archive, "hdrcharset=BINARY") != ARCHIVE_OK ||
        archive_write_set_bytes_per_block(archive, RECORD_BYTES) != ARCHIVE_OK ||
        archive_write_set_bytes_in_last_block(archive, 512) != ARCHIVE_OK ||
        archive_write_open(archive, writer, NULL, deliver, NULL) != ARCHIVE_OK)
        return explain(writer, error);
    return 0;
}

/* libarchive wants to be handed the holes too, so `data` is -1 for those. */
static int add_stretch(struct writer *writer, int data, uint64_t source, uint64_t length,
                       struct error *error)
{
    /* The buffer's second half stays zero. */
    char *bytes = writer->buffer + (data < 0 ? BUFFER_BYTES : 0);
    for (size_t size; length > 0; length -= size, source += size) {
        size = length < BUFFER_BYTES ? length : BUFFER_BYTES;
        errno = ENODATA;
        if (data >= 0 && pread(data, bytes, size, (off_t)source) != (ssize_t)size)
            return fail_errno(error, "cannot read");
        if (archive_write_data(writer->archive, bytes, size) != (la_ssize_t)size)
            return explain(writer, error);
    }
    return 0;
}

static void describe(struct archive_entry *entry, const struct content *content)
{
    archive_entry_set_symlink(entry, content->target);
    archive_entry_set_size(entry, (la_int64_t)content->size);
    uint64_t total = content->bytes ? content->size : 0, end = 0;
    for (size_t i = 0; i < content->piece_count; i++)
        total += content->pieces[i].length;
    if (total == content->size)
        return;
    for (size_t i = 0; i < content->piece_count; i++) {
        const struct piece *piece = &content->pieces[i];
        archive_entry_sparse_add_entry(entry, (la_int64_t)piece->offset, (la_int64_t)piece->length);
        end = piece->offset + piece->length;
    }
    if (end < content->size)
        archive_entry_sparse_add_entry(entry, (la_int64_t)content->size, 0);
}

int writer_add(struct writer *writer, const char *path, const struct content *content, int data,
               const char *link, struct error *error)
{
    struct archive_entry *entry = archive_entry_new();
    if (entry == NULL)
        out_of_memory();
    archive_entry_set_pathname(entry, path);
    archive_entry_set_mode(entry, content->mode);
    archive_entry_set_mtime(entry, content->modified.tv_sec, content->modified.tv_nsec);
    if (link != NULL)
        archive_entry_set_hardlink(entry, link);
    else
        describe(entry, content);
    const int result = archive_write_header(writer->archive, entry);
    archive_entry_free(entry);
    if (result != ARCHIVE_OK)
        return explain(writer, error);

    if (content->bytes != NULL && link == NULL) {
        const la_ssize_t written =
            archive_write_data(writer->archive, content->bytes, content->size);
        return written == (la_ssize_t)content->size ? 0 : explain(writer, error);
    }
    uint64_t at = 0;
    for (size_t i = 0; link == NULL && i < content->piece_count; i++) {
        const struct piece *piece = &content->pieces[i];
        if (add_stretch(writer, -1, 0, piece->offset - at, error) < 0 ||
            add_stretch(writer, data, piece->source, piece->length, error) < 0)
            return -1;
        at = piece->offset + piece->length;
    }
    return link != NULL ? 0 : add_stretch(writer, -1, 0, content->size - at, error);
}

static const struct content marker = {.mode = S_IFREG | 0644};

int writer_add_whiteout(struct writer *writer, const char *path, struct error *error)
{
    const char *name = path_base(path);
    AUTO_FREE char *whiteout =
        str_format("%.*s" WHITEOUT_PREFIX "%s", (int)(name - path), path, name);
    return writer_add(writer, whiteout, &marker, -1, NULL, error);
}

int writer_add_opaque(struct writer *writer, const char *path, struct error *error)
{
    AUTO_FREE char *opaque = path_join(path, OPAQUE_MARKER);
    return writer_add(writer, opaque, &marker, -1, NULL, error);
}

int writer_finish(struct writer *writer, struct error *error)
{
    if (archive_write_close(writer->archive) != ARCHIVE_OK || writer->sink_failed)
        return explain(writer, error);
    return 0;
}

void writer_close(struct writer *writer)
{
    /* Freeing an open archive would write its end marker. */
    writer->sink_failed = true;
    archive_write_free(writer->archive);
    free(writer->buffer);
}

struct saving {
    struct sink sink;
    int output;
    int layer;
    struct writer *writer;
};

static int put_in_file(struct sink *sink, const void *bytes, size_t length, struct error *error)
{
    if (write_all(((struct saving *)sink)->output, bytes, length) < 0)
        return fail_errno(error, "cannot write");
    return 0;
}

static int save_change(void *context, struct change *change, const char *path, struct error *error)
{
    const struct saving *saving = context;
    struct content *content = change->content;
    if (change->refusal != REFUSAL_NONE || change->unsaved)
        return 0;
    if (content == NULL)
        return change->action == ACTION_DELETE || change->action == ACTION_MODIFY
                   ? writer_add_whiteout(saving->writer, path, error)
                   : 0;
    const char *link = content->archived;
    if (link == NULL)
        content->archived = str_copy(path);
    return writer_add(saving->writer, path, content, saving->layer, link, error);
}

int tree_save(struct change_tree *tree, int layer, struct draft *draft, struct error *error)
{
    AUTO_WRITER struct writer writer = {0};
    struct saving saving = {{put_in_file}, draft->fd, layer, &writer};
    if (writer_open(&writer, &saving.sink, error) < 0 ||
        tree_walk(tree, save_change, &saving, error) < 0 || writer_finish(&writer, error) < 0)
        return fail_prefix(error, "%s", draft->path ? draft->path : "the output");
    return draft_publish(draft, error);
}
