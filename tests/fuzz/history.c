/* Any bytes, as references, an object or an index, give only well-formed names and offsets. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "git/history_hash.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void as_references(const uint8_t *data, size_t size)
{
    AUTO_STRLIST struct strlist tips = {0};
    refs_parse_lines(data, size, &tips);
    refs_parse_table(data, size, &tips);
    vec_each (tip, &tips) {
        struct cursor cursor = cursor_over(*tip, strlen(*tip));
        struct object_id id;
        assert(object_id_read(&cursor, &id) && cursor.left == 0);
    }
}

static void as_object(const uint8_t *data, size_t size)
{
    struct object_header header;
    assert(!object_parse_header(data, size, &header) || strlen(header.type) < sizeof(header.type));

    struct object_id root;
    object_ids links = {0};
    object_parse_links(data, size, &root, &links);
    vec_each (link, &links)
        assert(link->size == SHA1_BYTES || link->size == SHA256_BYTES);
    free(links.items);

    struct cursor tree = cursor_over(data, size);
    for (struct tree_entry entry; tree_next_entry(&tree, SHA1_BYTES, &entry);)
        assert(strlen(entry.name) < size && entry.mode == tree_mode(entry.mode));
}

static void as_file(const uint8_t *data, size_t size)
{
    AUTO_TEXT struct text bytes = {0};
    text_add_n(&bytes, data, size);
    object_ids blobs = {0};
    history_blobs(SHA1_BYTES, S_IFREG, &bytes, &blobs);
    assert(blobs.count >= 2);
    free(blobs.items);

    size_t offset;
    struct object_id checksum;
    if (history_mark(&bytes, "a", S_IFREG, &(struct text){0}, &offset, &checksum))
        assert(offset + checksum.size < size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    as_references(data, size);
    as_object(data, size);
    as_file(data, size);
    return 0;
}
