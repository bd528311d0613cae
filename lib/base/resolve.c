#include "base/resolve.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

enum {
    MOST_LINKS = 40
};

void steps_free(step_list *steps)
{
    vec_each (step, steps) {
        free(step->path);
        free(step->target);
    }
    free(steps->items);
    *steps = (step_list){0};
}

static bool is_tidy(const char *path)
{
    for (const char *slash = strchr(path, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        size_t length = strcspn(slash + 1, "/");
        if (length <= 2 && strspn(slash + 1, ".") >= length)
            return false;
    }
    return true;
}

static void note(step_list *steps, const char *path, const char *target)
{
    if (steps != NULL)
        vec_push(steps, (struct step){str_copy(path), target ? str_copy(target) : NULL});
}

/* Follows `rest` from `real`, which is "" for the root and has no link in it. */
static int walk(struct text *real, const char *rest, step_list *steps, int *links_left)
{
    if (*rest == '/')
        text_truncate(real, 0);
    for (size_t length; *(rest += strspn(rest, "/")) != '\0'; rest += length) {
        length = strcspn(rest, "/");
        const size_t parent = real->length;
        if (length == 2 && str_after(rest, "..") && parent > 0) {
            note(steps, real->data, NULL);
            text_truncate(real, (size_t)(strrchr(real->data, '/') - real->data));
        }
        if (length <= 2 && strspn(rest, ".") >= length)
            continue;

        text_add(real, "/");
        text_add_n(real, rest, length);
        char target[PATH_MAX];
        ssize_t size = readlink(real->data, target, sizeof(target) - 1);
        if (size < 0 && errno == EINVAL)
            continue;
        if (size >= 0 && --*links_left < 0)
            errno = ELOOP;
        if (size < 0 || *links_left < 0)
            return -1;
        target[size] = '\0';
        note(steps, real->data, target);
        text_truncate(real, parent);
        if (walk(real, target, steps, links_left) < 0)
            return -1;
    }
    return 0;
}

int resolve_path(const char *path, struct resolved *found, step_list *steps, struct error *error)
{
    *found = (struct resolved){0};
    AUTO_TEXT struct text real = {0};
    /* Most paths are real already, and one call shows it. */
    bool tidy = is_tidy(path);
    AUTO_CLOSE int fd = tidy ? open_resolving(AT_FDCWD, path, O_PATH, RESOLVE_NO_SYMLINKS) : -1;
    int links_left = MOST_LINKS;
    if (fd >= 0) {
        text_add(&real, path);
    } else if ((!tidy || errno == ELOOP) && walk(&real, path, steps, &links_left) == 0) {
        if (real.length == 0)
            text_add(&real, "/");
        fd = open_resolving(AT_FDCWD, real.data, O_PATH, RESOLVE_NO_SYMLINKS);
    }
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(error, "%s", path);
    *found = (struct resolved){text_take(&real), status.st_mode & S_IFMT};
    return fd_take(&fd);
}
