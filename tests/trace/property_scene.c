/* Random trees and policies. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "property.h"

/* SplitMix64, so that a seed means the same everywhere. */
size_t scene_pick(struct scene *scene, size_t count)
{
    uint64_t z = scene->random += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return (z ^ z >> 31) % count;
}

static bool one_in(struct scene *scene, size_t count)
{
    return scene_pick(scene, count) == 0;
}

static size_t pick_directory(struct scene *scene)
{
    for (;;) {
        const size_t index = scene_pick(scene, scene->nodes.count);
        if (S_ISDIR(scene->nodes.items[index].type))
            return index;
    }
}

static int make_file(const char *path, mode_t mode)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    return fd < 0 || write_all(fd, "\1\2", 2) < 0 ? -1 : fchmod(fd, mode);
}

static int make_listener(struct scene *scene, const char *path)
{
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    vec_push(&scene->listeners, fd);
    return bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ? -1 : listen(fd, 64);
}

static int make_link(struct scene *scene, struct node *node)
{
    const size_t next = scene_pick(scene, scene->nodes.count);
    const struct node *target = &scene->nodes.items[next];
    node->target = target->target;
    if (one_in(scene, 2))
        return symlink(target->path, node->path);
    AUTO_TEXT struct text relative = {0};
    AUTO_FREE char *from = str_copy(node->path);
    while (path_up(from) && !path_below(target->path, from))
        text_add(&relative, "../");
    text_addf(&relative, "./%s", path_below(target->path, from));
    return symlink(relative.data, node->path);
}

static void add_node(struct scene *scene)
{
    static const char kinds[] = "dddddfffffllps";
    static const mode_t modes[] = {0755, 0755, 0755, 0644, 0555, 0311};
    const char kind = kinds[scene_pick(scene, strlen(kinds))];
    const char *parent = scene->nodes.items[pick_directory(scene)].path;
    const size_t index = scene->nodes.count;
    struct node node = {str_format("%s/%c%zu", parent, kind, index), 0, index};
    const mode_t mode = modes[scene_pick(scene, COUNT_OF(modes))];
    struct stat status;
    if ((kind == 'd' && mkdir(node.path, 0755) < 0) ||
        (kind == 'f' && make_file(node.path, mode) < 0) ||
        (kind == 'l' && make_link(scene, &node) < 0) ||
        (kind == 'p' && mkfifo(node.path, 0644) < 0) ||
        (kind == 's' && make_listener(scene, node.path) < 0) || lstat(node.path, &status) < 0)
        die(node.path);
    node.type = status.st_mode & S_IFMT;
    vec_push(&scene->nodes, node);
}

/* A name for a node, now and then by way of a link or of "..". */
static char *spell(struct scene *scene, size_t index)
{
    const char *path = scene->nodes.items[index].path;
    const struct node *way = &scene->nodes.items[scene_pick(scene, scene->nodes.count)];
    const char *rest = path_below(path, scene->nodes.items[way->target].path);
    if (S_ISLNK(way->type) && rest != NULL && *rest != '\0')
        return path_join(way->path, rest);
    AUTO_FREE char *parent = str_copy(way->path);
    path_up(parent);
    if (S_ISDIR(way->type) && way != scene->nodes.items && path_below(path, parent) &&
        !str_equal(path, parent) && one_in(scene, 3))
        return str_format("%s/../%s", way->path, path_below(path, parent));
    return str_copy(path);
}

static void add_guard(struct scene *scene)
{
    static const char *const keys[] = {"hide", "hide", "protect", "protect", "protect", "unhide"};
    static const char *const globs[] = {"*", "f*", "d*/f*", "**/f*", "new*"};
    const char *key = keys[scene_pick(scene, COUNT_OF(keys))];
    if (one_in(scene, 3)) {
        const char *directory = scene->nodes.items[pick_directory(scene)].path;
        text_addf(&scene->plan, "%s = -%s/%s\n", key, directory,
                  globs[scene_pick(scene, COUNT_OF(globs))]);
    } else {
        const size_t index = 1 + scene_pick(scene, scene->nodes.count - 1);
        text_addf(&scene->plan, "%s = -%s\n", key, scene->nodes.items[index].path);
    }
}

static void make_policy(struct scene *scene)
{
    static const char *const keys[] = {"ro", "ro", "rox", "rw", "rw", "rwx", "rwx", "unix"};
    struct text *plan = &scene->plan;
    text_add(plan, one_in(scene, 2)
                       ? "[policy]\ninclude = base\n"
                       : "[files]\nrox = /usr\nrox = -/lib\nrox = -/lib64\nro = /proc\n");
    if (one_in(scene, 3)) {
        scene->copies = one_in(scene, 3);
        text_addf(plan, "[workspace]\npath = %s\nmode = %s\n",
                  scene->nodes.items[pick_directory(scene)].path,
                  scene->copies ? "discard" : "direct");
    }
    text_add(plan, "[files]\n");
    for (size_t left = 1 + scene_pick(scene, 6); left > 0; left--) {
        const size_t index =
            one_in(scene, 2) ? pick_directory(scene) : scene_pick(scene, scene->nodes.count);
        AUTO_FREE char *name = spell(scene, index);
        text_addf(plan, "%s = -%s\n", keys[scene_pick(scene, COUNT_OF(keys))], name);
    }
    for (size_t left = scene_pick(scene, 4); left > 0; left--)
        add_guard(scene);
}

/* A directory of the tree is the caller's home, and every other time the command's is kept. */
static void add_home(struct scene *scene)
{
    if (setenv("HOME", scene->nodes.items[pick_directory(scene)].path, 1) < 0)
        die("setenv");
    text_add(&scene->plan, "[workspace]\nprivate-home = yes\n");
    if (one_in(scene, 2))
        text_addf(&scene->plan, "home = %s/kept\n", scene->top);
    text_add(&scene->plan, "[files]\n");
}

void scene_make(struct scene *scene, uint64_t seed, const char *top)
{
    *scene = (struct scene){.random = seed, .top = str_copy(top)};
    struct node root = {path_join(top, "t"), S_IFDIR, 0};
    if (mkdir(top, 0755) < 0 || mkdir(root.path, 0755) < 0)
        die(top);
    vec_push(&scene->nodes, root);
    for (size_t left = 4 + scene_pick(scene, 12); left > 0; left--)
        add_node(scene);
    make_policy(scene);
    for (size_t i = 0; i < scene->nodes.count; i++) {
        char *name = spell(scene, i);
        if (S_ISDIR(scene->nodes.items[i].type))
            strlist_adopt(&scene->subjects, str_format("%s/new%zu", name, i));
        strlist_adopt(&scene->subjects, name);
    }
    if (getenv("CORDON_PROPERTY_HOME") != NULL)
        add_home(scene);
}

void scene_remove(struct scene *scene)
{
    struct error error;
    if (tree_remove(AT_FDCWD, scene->top, &error) < 0)
        die(error.text);
    vec_each (node, &scene->nodes)
        free(node->path);
    vec_each (listener, &scene->listeners)
        close(*listener);
    free(scene->nodes.items);
    free(scene->listeners.items);
    free(scene->top);
    strlist_free(&scene->subjects);
    text_free(&scene->plan);
}
