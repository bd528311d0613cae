#include "wasi/preopens.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"

/* The guest starts in "/", so "a" and "/a" are one name to it. */
static const char *as_guest_reads(const char *name)
{
    return name + (*name == '/');
}

static struct preopen *find(const preopen_list *preopens, const char *name)
{
    vec_each (preopen, preopens) {
        if (str_equal(as_guest_reads(preopen->name), as_guest_reads(name)))
            return preopen;
    }
    return NULL;
}

/* Of two directories with one name, the relative one wins. */
static void add(preopen_list *preopens, const char *name, const char *path, bool writable)
{
    struct preopen *other = find(preopens, name);
    if (other != NULL && str_equal(other->path, path)) {
        other->writable |= writable;
        return;
    }
    if (other != NULL && (*other->name != '/' || *name == '/'))
        return;
    struct preopen preopen = {
        .name = str_copy(name), .path = str_copy(path), .writable = writable, .fd = -1};
    if (other != NULL) {
        cleanup_free(&other->name);
        cleanup_free(&other->path);
        *other = preopen;
        return;
    }
    vec_push(preopens, preopen);
    /* Guests without wasi-libc take the first for the working directory. */
    if (str_equal(name, "/")) {
        preopens->items[preopens->count - 1] = preopens->items[0];
        preopens->items[0] = preopen;
    }
}

void preopens_add(preopen_list *preopens, const char *path, const char *here, bool writable)
{
    AUTO_TEXT struct text name = {0};
    AUTO_FREE char *ancestor = str_copy(here);
    const char *rest;
    while ((rest = path_below(path, ancestor)) == NULL && path_up(ancestor))
        text_add(&name, name.length ? "/.." : "..");
    if (rest != NULL && *rest != '\0')
        text_addf(&name, "%s%s", name.length ? "/" : "", rest);
    add(preopens, name.length ? name.data : "/", path, writable);
    if (!str_equal(path, "/"))
        add(preopens, path, path, writable);
}

void preopens_add_typed(preopen_list *preopens, const char *path, const char *typed,
                        const char *here, bool writable)
{
    AUTO_STRLIST struct strlist parts = {0};
    strlist_add_split(&parts, typed, '/');
    AUTO_TEXT struct text name = {0};
    vec_each (part, &parts) {
        if (!str_equal(*part, "."))
            text_addf(&name, "/%s", *part);
    }
    if (name.length == 0 || str_equal(name.data, path))
        return;
    const char *relative = path_below(name.data, here);
    if (relative != NULL && *relative != '\0')
        add(preopens, relative, path, writable);
    add(preopens, name.data, path, writable);
}

int preopens_open(preopen_list *preopens, struct error *error)
{
    vec_each (preopen, preopens) {
        for (const struct preopen *twin = preopens->items; twin < preopen; twin++)
            preopen->fd = str_equal(twin->path, preopen->path) ? twin->fd : preopen->fd;
        if (preopen->fd < 0)
            preopen->fd =
                open_resolving(AT_FDCWD, preopen->path, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
        if (preopen->fd < 0)
            return fail_errno(error, "cannot grant %s", preopen->path);
    }
    return 0;
}
