#include "guard/shown.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "guard/admit.h"
#include "guard/shown_record.h"

static bool has_stand_in(const struct guards *guards, const char *path)
{
    const struct guard *hidden = guards_cover(guards, path, GUARD_HIDE);
    return hidden != NULL && hidden->shown != NULL && str_equal(hidden->path, path);
}

bool shown_is_absent(const struct guards *guards, const char *path, bool is_directory)
{
    return guards_judge(guards, path, is_directory) == GUARD_HIDE &&
           (is_directory || !has_stand_in(guards, path));
}

/* A bare repository among a project's test data is tracked, and must not look changed. */
static bool may_be_tracked(const struct guards *guards, const char *path)
{
    return strstr(path, "/.git/") == NULL &&
           (guards->own_common_dir == NULL || !path_below(path, guards->own_common_dir));
}

int shown_read(const struct guards *guards, const char *path, int fd, struct text *shown,
               struct error *error)
{
    AUTO_TEXT struct text text = {0};
    if (!admit_show(guards, path, "", &text))
        return 0;
    if (has_stand_in(guards, path)) {
        text_add(shown, text_string(&text));
        return 1;
    }
    AUTO_TEXT struct text content = {0};
    if (read_all(fd, LARGEST_ADMITTED, &content) < 0)
        return fail_errno(error, "cannot read %s", path);
    text_truncate(&text, 0);
    admit_show(guards, path, content.data, &text);
    const char *name = guards->workspace ? path_below(path, guards->workspace) : NULL;
    if (name != NULL &&
        !(may_be_tracked(guards, path) && str_equal(content.data, text_string(&text))))
        shown_add_record(name, &text, shown);
    text_add(shown, text_string(&text));
    return 1;
}

/* An overlay takes a directory's attributes from the topmost layer that has it. */
static void copy_attributes(const char *workspace, const char *layer, const char *name)
{
    AUTO_FREE char *from = path_join(workspace, name);
    AUTO_FREE char *to = path_join(layer, name);
    struct stat status;
    if (lstat(from, &status) == 0 && chmod(to, status.st_mode & (ALLPERMS & ~S_ISUID)) == 0)
        utimensat(AT_FDCWD, to, (struct timespec[]){status.st_atim, status.st_mtim}, 0);
}

/* Adds the file and the directories above it to `made`. */
static int lay_file(const struct guards *guards, const char *path, const char *name,
                    const char *layer, struct strlist *made, struct error *error)
{
    AUTO_CLOSE int fd =
        open_resolving(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, RESOLVE_NO_SYMLINKS);
    /* Then the command cannot read it either. */
    if (fd < 0 && (errno == ENOENT || errno == EACCES))
        return 0;
    if (fd < 0)
        return fail_errno(error, "cannot read %s", path);
    AUTO_TEXT struct text shown = {0};
    const int found = shown_read(guards, path, fd, &shown, error);
    if (found <= 0)
        return found;
    AUTO_FREE char *target = path_join(layer, name);
    AUTO_FREE char *directory = path_parent(target);
    if (directory_make(AT_FDCWD, directory, 0700, error) < 0 ||
        file_replace(AT_FDCWD, target, text_string(&shown), shown.length, error) < 0)
        return -1;
    for (const char *slash = name; (slash = strchr(slash + 1, '/')) != NULL;)
        strlist_adopt(made, str_copy_n(name, (size_t)(slash - name)));
    strlist_add(made, name);
    return 0;
}

int shown_make_layer(const struct guards *guards, const char *workspace, const char *layer,
                     struct error *error)
{
    AUTO_STRLIST struct strlist made = {0};
    vec_each (guard, &guards->found) {
        const char *name = path_below(guard->path, workspace);
        if (name != NULL && guard->kind == GUARD_PROTECT && S_ISREG(guard->type) &&
            lay_file(guards, guard->path, name, layer, &made, error) < 0)
            return -1;
    }
    strlist_sort(&made);
    for (size_t i = made.count; i-- > 0;)
        copy_attributes(workspace, layer, made.items[i]);
    return 0;
}
