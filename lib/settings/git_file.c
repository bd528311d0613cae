#include "settings/git_file.h"

#include <stdlib.h>
#include <string.h>

struct git_edit {
    bool removed;
    /* More values of this key, and then other keys. */
    struct text values;
    struct text after;
};

static int compare_sections(const struct git_entry *a, const struct git_entry *b)
{
    int order = strcmp(a->section, b->section);
    if (order != 0 || a->subsection == NULL || b->subsection == NULL)
        return order ? order : (a->subsection != NULL) - (b->subsection != NULL);
    return strcmp(a->subsection, b->subsection);
}

static int by_name_and_place(const void *first, const void *second)
{
    const struct git_entry *a = *(const struct git_entry *const *)first;
    const struct git_entry *b = *(const struct git_entry *const *)second;
    int order = compare_sections(a, b);
    order = order ? order : strcmp(a->key, b->key);
    return order ? order : (a > b) - (a < b);
}

void git_file_open(struct git_file *file, const char *text)
{
    *file = (struct git_file){str_copy(text)};
    git_config_parse(text, &file->config);
    size_t count = file->config.entries.count;
    file->edits = mem_alloc((count + 1) * sizeof(*file->edits));
    file->sorted = mem_alloc((count + 1) * sizeof(void *));
    for (size_t i = 0; i < count; i++)
        file->sorted[i] = &file->config.entries.items[i];
    qsort(file->sorted, count, sizeof(void *), by_name_and_place);
}

void git_file_free(struct git_file *file)
{
    for (size_t i = 0; i < file->config.entries.count; i++) {
        text_free(&file->edits[i].values);
        text_free(&file->edits[i].after);
    }
    git_config_free(&file->config);
    text_free(&file->tail);
    free(file->edits);
    free(file->sorted);
    free(file->text);
}

/* How many entries sort before `key`, or with `through` also at it. A NULL key is last of all. */
static size_t rank(const struct git_file *file, const struct git_entry *like, const char *key,
                   bool through)
{
    size_t low = 0;
    for (size_t high = file->config.entries.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = compare_sections(file->sorted[middle], like);
        if (order == 0)
            order = key ? strcmp(file->sorted[middle]->key, key) : -1;
        if (order < 0 || (order == 0 && through))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct git_range git_file_find(const struct git_file *file, const struct git_entry *like,
                               const char *key)
{
    size_t first = rank(file, like, key ? key : "", key == NULL);
    return (struct git_range){file->sorted + first, rank(file, like, key, true) - first};
}

static struct git_edit *edit_of(const struct git_file *file, const struct git_entry *entry)
{
    return &file->edits[entry - file->config.entries.items];
}

void git_file_rename(struct git_file *file, const struct git_entry *like, const char *subsection)
{
    AUTO_TEXT struct text text = {0};
    struct git_range headers = git_file_find(file, like, "");
    size_t done = 0;
    vec_each (header, &headers) {
        text_add_n(&text, file->text + done, (*header)->start - done);
        git_config_add_header(&text, like->section, subsection);
        done = (*header)->end;
    }
    text_add(&text, file->text + done);
    git_file_free(file);
    git_file_open(file, text.data);
}

void git_file_remove(struct git_file *file, const struct git_entry *entry)
{
    edit_of(file, entry)->removed = true;
}

void git_file_add(struct git_file *file, const struct git_entry *like, const char *value)
{
    struct git_range same = git_file_find(file, like, like->key);
    struct git_range headers = git_file_find(file, like, "");
    struct text *place = &file->tail;
    if (same.count > 0) {
        place = &edit_of(file, same.items[same.count - 1])->values;
    } else if (headers.count > 0) {
        const struct git_entry *last = headers.items[headers.count - 1];
        while (last + 1 < file->config.entries.items + file->config.entries.count && *last[1].key)
            last++;
        place = &edit_of(file, last)->after;
    } else {
        if (file->last_in_tail == NULL || compare_sections(file->last_in_tail, like) != 0)
            git_config_add_header(place, like->section, like->subsection);
        file->last_in_tail = like;
    }
    git_config_add_setting(place, like->key, value);
}

void git_file_tidy(struct git_file *file, const struct git_entry *like)
{
    struct git_range settings = git_file_find(file, like, NULL);
    struct git_range headers = git_file_find(file, like, "");
    bool empty = settings.count > 0;
    for (size_t i = 0; empty && i < headers.count + settings.count; i++) {
        const struct git_edit *edit = edit_of(file, headers.items[i]);
        empty =
            (i < headers.count || edit->removed) && edit->values.length + edit->after.length == 0;
    }
    for (size_t i = 0; empty && i < headers.count; i++)
        git_file_remove(file, headers.items[i]);
}

static bool ends_in(const struct text *text, const char *end)
{
    return text->length >= strlen(end) && str_equal(text->data + text->length - strlen(end), end);
}

static void add_lines(struct text *out, const struct text *lines)
{
    if (lines->length == 0)
        return;
    if (out->length > 0 && !ends_in(out, "\n"))
        text_add(out, "\n");
    /* A value that ends the file with a backslash would swallow the next line. */
    if (ends_in(out, "\\\n") || ends_in(out, "\\\r\n"))
        text_add(out, "\n");
    text_add(out, lines->data);
}

void git_file_write(const struct git_file *file, struct text *out)
{
    AUTO_TEXT struct text text = {0};
    size_t done = 0;
    vec_each (entry, &file->config.entries) {
        const struct git_edit *edit = edit_of(file, entry);
        size_t kept = edit->removed ? entry->start : entry->end;
        while (edit->removed && kept > done && strchr(" \t", file->text[kept - 1]) != NULL)
            kept--;
        text_add_n(&text, file->text + done, kept - done);
        done = entry->end;
        add_lines(&text, &edit->values);
        add_lines(&text, &edit->after);
    }
    text_add(&text, file->text + done);
    add_lines(&text, &file->tail);
    text_add(out, text.data);
}
