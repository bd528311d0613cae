/*
 * Turns a fuzzer's input into a tar archive. Random bytes never get past a header's checksum, so
 * the input is read as a script of entries, whose names come from a few words that interact. A
 * script can also overwrite bytes of a header, or add raw ones.
 */
#pragma once

#include <stdio.h>
#include <string.h>

#include "base/cursor.h"
#include "base/text.h"

enum {
    TAR_BLOCK = 512
};

static inline void script_path(struct cursor *script, const char *const *words, size_t count,
                               char *field)
{
    AUTO_TEXT struct text path = {0};
    for (uint64_t more = 1; more != 0 && !script->overrun;) {
        const uint64_t choice = cursor_le(script, 1);
        more = choice & 0x80;
        text_addf(&path, "%s%s", words[(choice & 0x7f) % count], more ? "/" : "");
    }
    memcpy(field, text_string(&path), path.length < 100 ? path.length : 100);
}

static inline void script_entry(struct cursor *script, const char *const *words, size_t count,
                                struct text *tar)
{
    static const char types[] = "0001225534 6xLKS";
    static const unsigned modes[] = {0644, 0755, 0, 0555, 04755, 02755, 01777, 0600};
    const uint64_t choice = cursor_le(script, 1);
    const char type = types[choice & 15];
    const struct cursor data =
        cursor_slice(script, strchr("123456", type) ? 0 : cursor_le(script, 1));
    char blocks[2 * TAR_BLOCK] = {0};
    if (data.left > 0)
        memcpy(blocks + TAR_BLOCK, data.next, data.left);
    script_path(script, words, count, blocks);
    if (type == '1' || type == '2')
        script_path(script, words, count, blocks + 157);
    snprintf(blocks + 100, 8, "%07o", modes[choice >> 4 & 7]);
    snprintf(blocks + 124, 12, "%011o", (unsigned)data.left & 0xff);
    blocks[156] = type;
    memcpy(blocks + 257, "ustar\00000", 9);
    for (uint64_t patches = choice & 0x80 ? cursor_le(script, 1) % 16 : 0; patches > 0; patches--) {
        const uint64_t at = cursor_le(script, 2) % TAR_BLOCK;
        blocks[at] = (char)cursor_le(script, 1);
    }
    unsigned sum = 0;
    memset(blocks + 148, ' ', 8);
    for (size_t i = 0; i < TAR_BLOCK; i++)
        sum += (uint8_t)blocks[i];
    snprintf(blocks + 148, 8, "%06o", sum & 0777777);
    text_add_n(tar, blocks, data.left > 0 ? 2 * TAR_BLOCK : TAR_BLOCK);
}

/* An input that starts with an odd byte is the archive itself. */
static inline void tar_from_input(const uint8_t *data, size_t size, const char *const *words,
                                  size_t count, struct text *tar)
{
    static const char end[2 * TAR_BLOCK];
    struct cursor script = cursor_over(data, size);
    if (cursor_le(&script, 1) & 1) {
        text_add_n(tar, script.next, script.left);
        return;
    }
    while (script.left > 0 && !script.overrun)
        script_entry(&script, words, count, tar);
    text_add_n(tar, end, sizeof(end));
}
