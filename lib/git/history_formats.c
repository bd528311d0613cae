#include "git/history_formats.h"

#include <string.h>
#include <sys/stat.h>

#include "base/text.h"

enum {
    TABLE_SIGNATURE = 0x52454654,
    TABLE_HASH_SHA256 = 0x73323536,
    /* What follows the name of a reference in a table. */
    VALUE_OBJECT = 1,
    VALUE_PEELED = 2,
    VALUE_SYMBOLIC = 3,
};

static const char digits[] = "0123456789abcdef";

static bool take_word(struct cursor *cursor, const char *word)
{
    const size_t length = strlen(word);
    return cursor->left >= length && memcmp(cursor->next, word, length) == 0 &&
           cursor_take(cursor, length) != NULL;
}

/* Takes what comes before the next `end`, and that byte too. */
static struct cursor take_until(struct cursor *cursor, char end)
{
    const uint8_t *found = memchr(cursor->next, end, cursor->left);
    struct cursor part =
        cursor_slice(cursor, found ? (size_t)(found - cursor->next) : cursor->left);
    cursor_take(cursor, found != NULL);
    return part;
}

static int digit_value(uint8_t byte)
{
    return byte >= '0' && byte <= '9'   ? byte - '0'
           : byte >= 'a' && byte <= 'f' ? byte - 'a' + 10
                                        : -1;
}

bool object_id_read(struct cursor *cursor, struct object_id *id)
{
    size_t count = 0;
    while (count < cursor->left && digit_value(cursor->next[count]) >= 0)
        count++;
    const uint8_t *text = cursor_take(cursor, count);
    *id = (struct object_id){0};
    if (text == NULL || (count != 2 * (size_t)SHA1_BYTES && count != 2 * (size_t)SHA256_BYTES))
        return false;
    id->size = (uint8_t)(count / 2);
    for (size_t i = 0; i < id->size; i++)
        id->bytes[i] = (uint8_t)(16 * digit_value(text[2 * i]) + digit_value(text[2 * i + 1]));
    return true;
}

char *object_id_format(const struct object_id *id)
{
    char *text = mem_alloc(2 * (size_t)id->size + 1);
    for (size_t i = 0; i < id->size; i++) {
        text[2 * i] = digits[id->bytes[i] >> 4];
        text[2 * i + 1] = digits[id->bytes[i] & 15];
    }
    return text;
}

static bool take_raw_id(struct cursor *cursor, size_t hash_size, struct object_id *id)
{
    const uint8_t *bytes = cursor_take(cursor, hash_size);
    *id = (struct object_id){.size = (uint8_t)hash_size};
    if (bytes != NULL)
        memcpy(id->bytes, bytes, hash_size);
    return bytes != NULL;
}

/* A name of zeroes is a reflog's word for "nothing". */
static void add_tip(struct strlist *tips, const struct object_id *id)
{
    static const uint8_t nothing[SHA256_BYTES];
    if (memcmp(id->bytes, nothing, sizeof(nothing)) != 0)
        strlist_adopt(tips, object_id_format(id));
}

void refs_parse_lines(const void *bytes, size_t length, struct strlist *tips)
{
    for (struct cursor cursor = cursor_over(bytes, length); cursor.left > 0;) {
        struct cursor line = take_until(&cursor, '\n');
        struct object_id id;
        if (!object_id_read(&line, &id))
            continue;
        add_tip(tips, &id);
        if (take_word(&line, " ") && object_id_read(&line, &id))
            add_tip(tips, &id);
    }
}

static uint64_t take_varint(struct cursor *cursor)
{
    uint64_t byte = cursor_be(cursor, 1);
    uint64_t value = byte & 0x7f;
    while ((byte & 0x80) != 0) {
        byte = cursor_be(cursor, 1);
        value = (value + 1) << 7 | (byte & 0x7f);
    }
    return value;
}

static void parse_records(struct cursor records, size_t hash_size, struct strlist *tips)
{
    while (records.left > 0) {
        /* The length of the name's shared prefix, the rest of the name, and the update's index. */
        take_varint(&records);
        const uint64_t length_and_kind = take_varint(&records);
        cursor_take(&records, length_and_kind >> 3);
        take_varint(&records);

        const uint64_t kind = length_and_kind & 7;
        struct object_id id;
        if (kind > VALUE_SYMBOLIC)
            return;
        if ((kind == VALUE_OBJECT || kind == VALUE_PEELED) && take_raw_id(&records, hash_size, &id))
            add_tip(tips, &id);
        if (kind == VALUE_PEELED)
            cursor_take(&records, hash_size);
        if (kind == VALUE_SYMBOLIC)
            cursor_take(&records, take_varint(&records));
    }
}

/* A block ends in a table of three-byte offsets, and a two-byte count of them. */
static struct cursor block_records(struct cursor block)
{
    struct cursor tail = block;
    cursor_take(&tail, block.left - 2);
    const size_t restarts = cursor_be(&tail, 2);
    return cursor_slice(&block, block.left - 2 - 3 * restarts);
}

void refs_parse_table(const void *bytes, size_t length, struct strlist *tips)
{
    struct cursor cursor = cursor_over(bytes, length);
    const bool is_table = cursor_be(&cursor, 4) == TABLE_SIGNATURE;
    const uint64_t version = cursor_be(&cursor, 1);
    cursor_take(&cursor, 3 + 8 + 8);
    const bool is_long = version == 2 && cursor_be(&cursor, 4) == TABLE_HASH_SHA256;
    if (!is_table || version < 1 || version > 2)
        return;
    /* The first block's length includes the file's header. Zeroes pad the space between blocks. */
    for (size_t header = length - cursor.left; take_word(&cursor, "r"); header = 0) {
        const size_t size = cursor_be(&cursor, 3);
        const struct cursor block = cursor_slice(&cursor, size - header - 4);
        parse_records(block_records(block), is_long ? SHA256_BYTES : SHA1_BYTES, tips);
        while (cursor.left > 0 && *cursor.next == 0)
            cursor_take(&cursor, 1);
    }
}

static bool parse_digits(struct cursor text, unsigned base, uint64_t *number)
{
    *number = 0;
    if (text.left == 0 || text.left > 18)
        return false;
    while (text.left > 0) {
        const uint64_t digit = cursor_be(&text, 1) - '0';
        if (digit >= base)
            return false;
        *number = *number * base + digit;
    }
    return true;
}

bool object_parse_header(const void *line, size_t length, struct object_header *header)
{
    struct cursor cursor = cursor_over(line, length);
    *header = (struct object_header){0};
    if (!object_id_read(&cursor, &header->id) || !take_word(&cursor, " "))
        return false;
    const struct cursor type = take_until(&cursor, ' ');
    if (type.left >= sizeof(header->type))
        return false;
    memcpy(header->type, type.next, type.left);
    return str_equal(header->type, "missing") || parse_digits(cursor, 10, &header->size);
}

static bool take_link(struct cursor *cursor, const char *label, struct object_id *id)
{
    return take_word(cursor, label) && object_id_read(cursor, id) && take_word(cursor, "\n");
}

void object_parse_links(const void *bytes, size_t length, struct object_id *tree, object_ids *links)
{
    struct cursor cursor = cursor_over(bytes, length);
    struct object_id link;
    *tree = (struct object_id){0};
    if (take_link(&cursor, "object ", &link)) {
        vec_push(links, link);
    } else if (take_link(&cursor, "tree ", tree)) {
        while (take_link(&cursor, "parent ", &link))
            vec_push(links, link);
    }
}

uint32_t tree_mode(uint32_t mode)
{
    if (S_ISREG(mode))
        return S_IFREG | (mode & S_IXUSR ? 0755 : 0644);
    return S_ISDIR(mode) || S_ISLNK(mode) ? mode & S_IFMT : 0;
}

bool tree_next_entry(struct cursor *tree, size_t hash_size, struct tree_entry *entry)
{
    uint64_t mode;
    if (!parse_digits(take_until(tree, ' '), 8, &mode))
        return false;
    entry->mode = tree_mode((uint32_t)mode);
    entry->name = cursor_string(tree);
    return take_raw_id(tree, hash_size, &entry->id);
}
