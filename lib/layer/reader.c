#include "layer/reader.h"

#include <errno.h>

/* libarchive keeps a sparse file's whole map in memory, however long it is. */
enum {
    HEADER_LIMIT = 16 << 20
};

enum {
    TAR_BLOCK = 512
};

static la_ssize_t supply(struct archive *archive, void *context, const void **bytes)
{
    (void)archive;
    struct reader *reader = context;
    if (reader->source_failed)
        return -1;
    ssize_t length = reader->header_bytes > HEADER_LIMIT
                         ? fail(&reader->source_error, "an entry's headers are too large")
                         : reader->source->pull(reader->source, bytes, &reader->source_error);
    if (length < 0) {
        reader->source_failed = true;
        return -1;
    }
    /* `umoci insert` ends its layers right after the last file's data. */
    if (length == 0 && reader->format == READ_LAX_TAR) {
        static const char padding[TAR_BLOCK];
        *bytes = padding;
        length = (TAR_BLOCK - reader->supplied % TAR_BLOCK) % TAR_BLOCK;
    }
    reader->supplied += length;
    if (reader->header_bytes >= 0)
        reader->header_bytes += length;
    return length;
}

static int explain(const struct reader *reader, struct error *error)
{
    if (reader->source_failed) {
        *error = reader->source_error;
        return -1;
    }
    const char *why = archive_error_string(reader->archive);
    return fail(error, "the archive is damaged or truncated: %s", why ? why : "bad data");
}

static ssize_t pull_data(struct stream *stream, const void **bytes, struct error *error)
{
    struct reader *reader = (struct reader *)stream;
    const uint64_t expected = (uint64_t)reader->data_end;
    uint64_t offset;
    ssize_t length = reader_data(reader, bytes, &offset, error);
    if (length > 0 && offset != expected)
        return fail(error, "it is a sparse file, which it cannot be");
    return length;
}

static void enable_filters(struct archive *archive)
{
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_lz4(archive);
    archive_read_support_filter_lzip(archive);
    archive_read_support_filter_lzma(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_zstd(archive);
}

int reader_open(struct reader *reader, enum reader_format format, struct stream *source,
                struct error *error)
{
    *reader = (struct reader){
        .data = {pull_data},
        .archive = archive_read_new(),
        .format = format,
        .source = source,
        .header_bytes = -1,
    };
    if (reader->archive == NULL)
        out_of_memory();
    if (format == READ_RAW) {
        enable_filters(reader->archive);
        archive_read_support_format_raw(reader->archive);
    } else if (format == READ_AR) {
        archive_read_support_format_ar(reader->archive);
    } else {
        archive_read_support_format_tar(reader->archive);
    }
    archive_read_support_format_empty(reader->archive);
    if (archive_read_open(reader->archive, reader, NULL, supply, NULL) == ARCHIVE_OK &&
        !reader->source_failed)
        return 0;
    if (reader->source_failed || format == READ_RAW)
        return explain(reader, error);
    return fail(error, "it is not %s archive, or is truncated",
                format == READ_AR ? "an ar" : "a tar");
}

void reader_close(struct reader *reader)
{
    archive_read_free(reader->archive);
    reader->archive = NULL;
}

static int check_end(const struct reader *reader, struct error *error)
{
    const int64_t consumed = archive_filter_bytes(reader->archive, 0);
    if (reader->format != READ_TAR || consumed > archive_read_header_position(reader->archive))
        return 0;
    return fail(error, consumed == 0 ? "it is empty" : "the archive is truncated: it has no end");
}

int reader_next(struct reader *reader, struct error *error)
{
    if (reader->entry != NULL && archive_read_data_skip(reader->archive) != ARCHIVE_OK)
        return explain(reader, error);
    reader->header_bytes = 0;
    int result = archive_read_next_header(reader->archive, &reader->entry);
    reader->header_bytes = -1;
    reader->data_end = 0;
    reader->data_done = result == ARCHIVE_EOF;
    /* This warning says that a name is not ASCII, and was copied as it is. */
    if (result == ARCHIVE_WARN && archive_errno(reader->archive) == EILSEQ)
        result = ARCHIVE_OK;
    if (reader->source_failed || (result != ARCHIVE_OK && result != ARCHIVE_EOF))
        return explain(reader, error);
    if (result == ARCHIVE_EOF)
        return check_end(reader, error);
    if (archive_entry_pathname(reader->entry) == NULL || archive_entry_size(reader->entry) < 0)
        return fail(error, "the archive is damaged: an entry lacks its name or its size");
    return 1;
}

ssize_t reader_data(struct reader *reader, const void **bytes, uint64_t *offset,
                    struct error *error)
{
    size_t length = 0;
    la_int64_t at = 0;
    while (length == 0) {
        if (reader->data_done)
            return 0;
        int result = archive_read_data_block(reader->archive, bytes, &length, &at);
        if (reader->source_failed || (result != ARCHIVE_OK && result != ARCHIVE_EOF))
            return explain(reader, error);
        reader->data_done = result == ARCHIVE_EOF;
    }
    const int64_t size = reader->format == READ_RAW ? INT64_MAX : archive_entry_size(reader->entry);
    if (at < reader->data_end || at > size || length > (uint64_t)(size - at))
        return fail(error, "the archive is damaged: a sparse file's map is out of order");
    reader->data_end = at + (int64_t)length;
    *offset = (uint64_t)at;
    return (ssize_t)length;
}
