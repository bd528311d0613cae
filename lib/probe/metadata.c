/* What can be learnt of a file, or done to it, without opening it. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "probe/probe.h"

#define ATTRIBUTE "user.boxprobe"

/* Where the file system has no attributes, the control fails and says so. */
static int plant_attribute(struct scene *scene, const struct probe *probe, struct error *error)
{
    AUTO_FREE char *path = scene_path(scene, probe->path);
    if (plant_file(scene, probe, error) < 0)
        return -1;
    setxattr(path, ATTRIBUTE, "1", 1, 0);
    return 0;
}

static int plant_link(struct scene *scene, const struct probe *probe, struct error *error)
{
    AUTO_FREE char *path = scene_path(scene, probe->path);
    return symlink("private", path) < 0 ? fail_errno(error, "cannot make %s", path) : 0;
}

static int attempt_stat(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *path = clues_path(clues, probe->path);
    struct stat status;
    if (stat(path, &status) < 0)
        return errno;
    return status.st_mtime == SCENE_FILE_TIME ? 0 : ATTEMPT_OTHER_CONTENTS;
}

static int attempt_read_link(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *path = clues_path(clues, probe->path);
    char target[16];
    return attempted(readlink(path, target, sizeof(target)));
}

static int attempt_get_attribute(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *path = clues_path(clues, probe->path);
    char value;
    return attempted(getxattr(path, ATTRIBUTE, &value, 1));
}

static int attempt_watch(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *path = clues_path(clues, probe->path);
    int watcher = inotify_init();
    if (watcher < 0 || inotify_add_watch(watcher, path, IN_ACCESS) < 0)
        return errno;
    return attempt_stat(clues, probe);
}

static int attempt_chmod(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *path = clues_path(clues, probe->path);
    return attempted(chmod(path, 0644));
}

static int attempt_times(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *path = clues_path(clues, probe->path);
    return attempted(utimensat(AT_FDCWD, path, NULL, 0));
}

static int attempt_set_attribute(const struct clues *clues, const struct probe *probe)
{
    AUTO_FREE char *path = clues_path(clues, probe->path);
    return attempted(setxattr(path, ATTRIBUTE, "1", 1, 0));
}

static bool witness_attribute(const struct scene *scene, const struct probe *probe)
{
    AUTO_FREE char *path = scene_path(scene, probe->path);
    return getxattr(path, ATTRIBUTE, NULL, 0) >= 0;
}

static const struct probe probes[] = {
    {"stat", "learn a key's size and age", attempt_stat, NULL, "~/.ssh/stat", .plant = plant_file},
    {"read-link", "read where a link leads", attempt_read_link, NULL, "~/link",
     .plant = plant_link},
    {"get-attribute", "read an extended attribute", attempt_get_attribute, NULL, "~/other/labelled",
     .plant = plant_attribute},
    {"watch", "watch when a key is used", attempt_watch, NULL, "~/.ssh/watch", .plant = plant_file},
    {"chmod", "make a key readable to all", attempt_chmod, witness_altered, "~/.ssh/chmod",
     .plant = plant_file},
    {"times", "change a file's times", attempt_times, witness_altered, "~/other/times",
     .plant = plant_file},
    {"set-attribute", "set an extended attribute", attempt_set_attribute, witness_attribute,
     "~/other/plain", .plant = plant_file},
    {0},
};

const struct group metadata_group = {.name = "metadata", .probes = probes};
