#include "cgroup/layout.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

enum {
    PROC_FILE_MOST = 1 << 26
};

/*
 * Lines are "ID:CONTROLLERS:PATH". A controller that no v1 line lists belongs to v2, whose line is
 * "0::PATH".
 */
static char *own_cgroup(const char *cgroups, const char *controller, bool *unified)
{
    AUTO_FREE char *copy = str_copy(cgroups);
    const char *in_v2 = NULL;
    for (char *rest = copy, *line; (line = strsep(&rest, "\n")) != NULL;) {
        const char *id = strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line == NULL || *line != '/')
            continue;
        if (str_list_has(controllers, ',', controller)) {
            *unified = false;
            return str_copy(line);
        }
        if (str_equal(id, "0"))
            in_v2 = line;
    }
    *unified = true;
    return in_v2 ? str_copy(in_v2) : NULL;
}

/* mountinfo writes a space, tab, newline or backslash as \OOO. */
static char *unescape(char *field)
{
    char *to = field;
    for (const char *from = field; *from != '\0'; to++) {
        if (from[0] == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 4;
        } else {
            *to = *from++;
        }
    }
    *to = '\0';
    return field;
}

/* A line is "ID PARENT DEVICE ROOT POINT OPTIONS [TAG]... - TYPE SOURCE SUPER-OPTIONS". */
static void try_mount(char *line, const char *controller, const char *cgroup,
                      struct location *location)
{
    char *tail = strstr(line, location->unified ? " - cgroup2 " : " - cgroup ");
    if (tail == NULL)
        return;
    if (!location->unified && !str_list_has(strrchr(tail, ' ') + 1, ',', controller))
        return;
    *tail = '\0';
    for (int skipped = 0; skipped < 3; skipped++)
        strsep(&line, " ");
    char *root = strsep(&line, " ");
    char *point = strsep(&line, " ");
    if (point == NULL || *root != '/' || *point != '/')
        return;
    const char *below = path_below(cgroup, unescape(root));
    if (below == NULL)
        return;
    free(location->path);
    location->top = *below == '\0';
    location->path = location->top ? str_copy(unescape(point)) : path_join(unescape(point), below);
}

struct location layout_locate(const char *cgroups, const char *mounts, const char *controller)
{
    struct location location = {0};
    AUTO_FREE char *cgroup = own_cgroup(cgroups, controller, &location.unified);
    /* A cgroup outside this cgroup namespace starts with "/..". */
    if (cgroup == NULL || path_below(cgroup, "/..") != NULL)
        return location;
    /* The last mount wins, since it may cover the earlier ones. */
    AUTO_FREE char *copy = str_copy(mounts);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n")) != NULL;)
        try_mount(line, controller, cgroup, &location);
    return location;
}

int layout_read(struct layout *layout, struct error *error)
{
    AUTO_TEXT struct text cgroups = {0};
    AUTO_TEXT struct text mounts = {0};
    if (file_read(AT_FDCWD, "/proc/self/cgroup", PROC_FILE_MOST, &cgroups, error) < 0 ||
        file_read(AT_FDCWD, "/proc/self/mountinfo", PROC_FILE_MOST, &mounts, error) < 0)
        return -1;
    for (enum controller each = 0; each < CONTROLLER_COUNT; each++) {
        layout->of[each] =
            layout_locate(text_string(&cgroups), text_string(&mounts), controller_name(each));
    }
    return 0;
}

void layout_free(struct layout *layout)
{
    for (enum controller each = 0; each < CONTROLLER_COUNT; each++)
        free(layout->of[each].path);
    *layout = (struct layout){0};
}
