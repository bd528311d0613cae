#include "base/notes.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/cursor.h"
#include "base/handoff.h"

#define FD_PREFIX "fd:"

struct note {
    char *name;
    struct text value;
};

static VEC(struct note) notes;

static struct note *find(const char *name)
{
    vec_each (note, &notes) {
        if (str_equal(note->name, name))
            return note;
    }
    return NULL;
}

static void drop(const char *name)
{
    struct note *note = find(name);
    if (note == NULL)
        return;
    free(note->name);
    text_free(&note->value);
    memmove(note, note + 1, (size_t)(notes.items + --notes.count - note) * sizeof(*note));
}

void note_set_bytes(const char *name, struct text *bytes)
{
    const struct note note = {str_copy(name), *bytes};
    *bytes = (struct text){0};
    drop(note.name);
    vec_push(&notes, note);
}

const struct text *note_get_bytes(const char *name)
{
    const struct note *note = find(name);
    return note ? &note->value : NULL;
}

void note_set(const char *name, const char *value)
{
    struct text bytes = {0};
    if (value == NULL) {
        drop(name);
        return;
    }
    text_add(&bytes, value);
    note_set_bytes(name, &bytes);
}

const char *note_get(const char *name)
{
    const struct note *note = find(name);
    return note ? text_string(&note->value) : NULL;
}

void note_mark(const char *name)
{
    note_set_bytes(name, &(struct text){0});
}

bool note_has(const char *name)
{
    return find(name) != NULL;
}

void note_set_list(const char *name, const struct strlist *items)
{
    struct text bytes = {0};
    vec_each (item, items)
        text_add_n(&bytes, *item, strlen(*item) + 1);
    note_set_bytes(name, &bytes);
}

void note_get_list(const char *name, struct strlist *items)
{
    const struct text *bytes = note_get_bytes(name);
    for (size_t at = 0; bytes != NULL && at < bytes->length; at += strlen(bytes->data + at) + 1)
        strlist_add(items, bytes->data + at);
}

void note_set_fd(const char *name, int fd)
{
    AUTO_FREE char *note = str_format(FD_PREFIX "%s", name);
    AUTO_FREE char *number = str_format("%d", fd);
    note_set(note, fd < 0 ? NULL : number);
}

int note_get_fd(const char *name)
{
    vec_each (note, &notes) {
        const char *rest = str_after(note->name, FD_PREFIX);
        if (rest != NULL && str_equal(rest, name))
            return (int)strtol(note->value.data, NULL, 10);
    }
    return -1;
}

int note_take_fd(const char *name)
{
    const int fd = note_get_fd(name);
    if (fd >= 0)
        note_set_fd(name, -1);
    return fd;
}

void notes_list(const char *prefix, struct strlist *names)
{
    vec_each (note, &notes) {
        if (str_after(note->name, prefix))
            strlist_add(names, note->name);
    }
}

static int flag_descriptors(int flags, struct error *error)
{
    vec_each (note, &notes) {
        if (str_after(note->name, FD_PREFIX) &&
            fcntl((int)strtol(note->value.data, NULL, 10), F_SETFD, flags) < 0)
            return fail_errno(error, "cannot pass a descriptor along the chain");
    }
    return 0;
}

/* On the way, a note is its name, a NUL, its length in four bytes, and its value. */
int notes_hand_on(struct error *error)
{
    AUTO_TEXT struct text bytes = {0};
    vec_each (note, &notes) {
        text_add_n(&bytes, note->name, strlen(note->name) + 1);
        text_add_le(&bytes, note->value.length, 4);
        text_add_n(&bytes, text_string(&note->value), note->value.length);
    }
    return flag_descriptors(0, error) < 0 ? -1 : handoff_leave(&bytes, error);
}

int notes_begin(struct error *error)
{
    AUTO_TEXT struct text bytes = {0};
    if (handoff_take(&bytes, error) < 0)
        return -1;
    for (struct cursor rest = cursor_over(bytes.data, bytes.length); rest.left > 0;) {
        const char *name = cursor_string(&rest);
        const size_t length = cursor_le(&rest, 4);
        const uint8_t *value = cursor_take(&rest, length);
        if (rest.overrun)
            return fail(error, "cannot take over from the program before: its notes are cut short");
        struct note note = {str_copy(name)};
        text_add_n(&note.value, value, length);
        vec_push(&notes, note);
    }
    return flag_descriptors(FD_CLOEXEC, error);
}

void notes_forget(void)
{
    while (notes.count > 0)
        drop(notes.items[notes.count - 1].name);
}
