#include "layer/name.h"

#include <string.h>

#include "base/text.h"

static void drop_last(struct layer_name *name, size_t *length)
{
    const char *slash = memrchr(name->path, '/', *length);
    *length = slash ? (size_t)(slash - name->path) : 0;
    name->path[*length] = '\0';
    name->depth--;
}

static enum name_kind read_marker(struct layer_name *name, size_t length)
{
    char *slash = strrchr(name->path, '/');
    char *last = slash ? slash + 1 : name->path;
    const char *inner = strstr(name->path, "/" WHITEOUT_PREFIX);
    if (slash != NULL && (str_after(name->path, WHITEOUT_PREFIX) || (inner && inner != slash)))
        return NAME_RESERVED;
    if (str_equal(last, OPAQUE_MARKER)) {
        drop_last(name, &length);
        return NAME_OPAQUE;
    }
    const char *deleted = str_after(last, WHITEOUT_PREFIX);
    if (deleted == NULL)
        return strlen(last) > NAME_MAX ? NAME_TOO_LONG : NAME_PLAIN;
    if (*deleted == '\0' || str_equal(deleted, ".") || str_equal(deleted, "..") ||
        str_after(deleted, WHITEOUT_PREFIX))
        return NAME_RESERVED;
    memmove(last, deleted, strlen(deleted) + 1);
    return strlen(last) > NAME_MAX ? NAME_TOO_LONG : NAME_WHITEOUT;
}

static enum name_kind read_components(const char *raw, struct layer_name *name)
{
    size_t length = 0;
    for (size_t size; *(raw += strspn(raw, "/")) != '\0'; raw += size) {
        size = strcspn(raw, "/");
        if (size == 1 && *raw == '.')
            continue;
        if (size == 2 && raw[0] == '.' && raw[1] == '.') {
            if (name->depth == 0)
                return NAME_LEAVES_ROOT;
            name->went_up = true;
            drop_last(name, &length);
            continue;
        }
        /* The whiteout of a longest name is longer still. */
        const size_t most = NAME_MAX + (str_after(raw, WHITEOUT_PREFIX) ? 4 : 0);
        if (size > most || length + size + 2 > sizeof(name->path))
            return NAME_TOO_LONG;
        if (length > 0)
            name->path[length++] = '/';
        memcpy(name->path + length, raw, size);
        length += size;
        name->path[length] = '\0';
        name->depth++;
    }
    return read_marker(name, length);
}

void layer_name_parse(const char *raw, struct layer_name *name)
{
    name->absolute = *raw == '/';
    name->went_up = false;
    name->depth = 0;
    name->path[0] = '\0';
    name->kind = read_components(raw, name);
}
